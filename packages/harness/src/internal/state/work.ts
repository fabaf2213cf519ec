import type { SessionEvent, ToolCall } from "effect-duplex/protocol"

/** A call whose outcome the model has not had. */
export interface OpenCall {
  readonly call: ToolCall
  /** The connection that asked, which alone can take a result for it. */
  readonly connection: number
  /** Whether the logged arguments are not the real ones. */
  readonly isRedacted: boolean
  /** The tasks that its handler has started. */
  readonly taskIds: Array<string>
  /** Whether it shares the outcome of an earlier call, or was refused for repeating one. */
  isRepeat?: true
  /** The record that says how far it has got, which causes the next. */
  last: SessionEvent
  outcome: SessionEvent<"tool.completed" | "tool.failed" | "tool.denied"> | undefined
}

/** A task whose outcome the model has not had. */
export interface OpenTask extends Pick<OpenCall, "call" | "isRedacted"> {
  readonly taskId: string
  /** Whether the model has had its call's answer, and so waits for it. */
  isPromised: boolean
  last: SessionEvent<"task.accepted" | "task.started" | "task.completed" | "task.failed" | "task.cancelled">
}

export const isLive = ({ last }: OpenTask): boolean => last.type === "task.accepted" || last.type === "task.started"

/** The number in an id of ours, such as `task-3`, or 0. */
export const numberIn = (id: string): number => Number(/^(?:task|context)-([1-9]\d{0,14})$/.exec(id)?.[1] ?? 0)

/** The failure recorded for work that was running when its process stopped. */
export const outcomeUnknown = {
  code: "outcome_unknown",
  error:
    "It was started, and the server stopped before it finished. It may or may not have had its effect: check before you try it again."
}

/** Each call and task, from its request until the model has been told how it ended, or cannot be. */
export class Work {
  readonly calls = new Map<string, OpenCall>()
  readonly tasks = new Map<string, OpenTask>()
  /** The vendor's own work: its backend's responses, and delegations whose response has no id yet. */
  readonly backend = new Map<string, "response" | "delegation">()
  taskCount = 0
  readonly #seen = new Set<string>()

  hasSeen(callId: string): boolean {
    return this.#seen.has(callId)
  }

  liveTasks(): ReadonlyArray<OpenTask> {
    return [...this.tasks.values()].filter(isLive)
  }

  /** Whether some outcome is only waiting for a connection to be told on. */
  hasNews(): boolean {
    return (
      [...this.calls.values()].some(({ outcome }) => outcome && !("noReply" in outcome)) ||
      this.liveTasks().length < this.tasks.size
    )
  }

  add(event: SessionEvent, connection: number): void {
    switch (event.type) {
      case "tool.requested": {
        const { call } = event
        const isRedacted = event.redacted === true
        this.#seen.add(call.callId)
        this.calls.set(call.callId, { call, connection, isRedacted, taskIds: [], last: event, outcome: undefined })
        return
      }
      case "tool.repeated":
        return void Object.assign(this.calls.get(event.callId) ?? {}, { last: event, isRepeat: true })
      case "tool.approval_requested":
      case "tool.started":
        return void Object.assign(this.calls.get(event.callId) ?? {}, { last: event })
      case "tool.completed":
      case "tool.failed":
      case "tool.denied":
        return void Object.assign(this.calls.get(event.callId) ?? {}, { last: event, outcome: event })
      case "tool.delivery_failed":
        return void (this.calls.get(event.callId)?.outcome && this.calls.delete(event.callId))
      case "tool.delivered":
        for (const task of this.tasks.values()) task.isPromised ||= task.call.callId === event.callId
        return void this.calls.delete(event.callId)
      case "tool.cancelled":
        return void this.calls.delete(event.callId)
      case "task.accepted":
        return this.#accept(event)
      case "task.started":
        return void Object.assign(this.tasks.get(event.taskId) ?? {}, { last: event, isPromised: true })
      case "task.completed":
      case "task.failed":
      case "task.cancelled": {
        const task = this.tasks.get(event.taskId)
        // Until then, the model is told of a task only through its call.
        if (task?.isPromised === false) this.tasks.delete(event.taskId)
        else if (task !== undefined) task.last = event
        return
      }
      case "task.delivery_failed":
        return event.phase === "terminal" ? this.#told(event.causationId) : undefined
      case "context.appended":
        return event.kind === "say" ? this.#told(event.causationId) : undefined
      case "delegation.created":
        // Work that is delegated to the client is a tool call.
        if (event.target === "client") return
        return void this.backend.set(
          event.responseId ?? event.delegationId,
          event.responseId ? "response" : "delegation"
        )
      case "backend.response":
        if (event.phase === "completed") return void this.backend.delete(event.responseId)
        this.backend.delete([...this.backend].find(([, kind]) => kind === "delegation")?.[0] ?? "")
        return void this.backend.set(event.responseId, "response")
      case "provider.closed":
      case "session.resumed":
        return this.backend.clear()
    }
  }

  #accept(last: SessionEvent<"task.accepted">): void {
    const { callId, taskId } = last
    const open = this.calls.get(callId)
    this.taskCount = Math.max(this.taskCount, numberIn(taskId))
    if (open === undefined) return
    open.taskIds.push(taskId)
    this.tasks.set(taskId, { taskId, call: open.call, isRedacted: open.isRedacted, isPromised: false, last })
  }

  #told(outcomeId: string | undefined): void {
    for (const task of this.tasks.values()) {
      if (task.last.id === outcomeId && !isLive(task)) this.tasks.delete(task.taskId)
    }
  }
}
