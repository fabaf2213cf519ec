import type { Types } from "effect"
import type { SessionEvent } from "effect-duplex/protocol"
import { Recent } from "#common/recent"
import type { CallState, TaskState, ToolCalls } from "../ToolCalls.ts"

type CallEvent = Extract<SessionEvent, { readonly type: `tool.${string}`; readonly callId: string }>
type TaskEvent = Extract<SessionEvent, { readonly type: `task.${string}` }>

// By type, since a later release may give any record a `callId` or a `taskId`.
const isCallEvent = (event: SessionEvent): event is CallEvent => event.type.startsWith("tool.") && "callId" in event
const isTaskEvent = (event: SessionEvent): event is TaskEvent => event.type.startsWith("task.")

/** What a record changes in the state of its call, or of its task. */
const changeOf = (event: CallEvent | TaskEvent): Partial<CallState> => {
  const settledAtMs = event.sessionTimeMs
  switch (event.type) {
    case "tool.approval_requested":
      return { status: "awaiting_approval", askedAtMs: event.sessionTimeMs }
    case "tool.repeated":
      return { repeats: event.firstCallId }
    case "tool.started":
    case "task.started":
      return { status: "running", startedAtMs: event.sessionTimeMs }
    case "tool.progress":
    case "task.progress":
      return { update: event.update }
    case "tool.completed":
      return event.outcome.type === "completed"
        ? { status: "completed", settledAtMs, result: event.outcome.result }
        : { status: "completed", settledAtMs, taskId: event.outcome.taskId }
    case "tool.failed":
    case "task.failed":
      return { status: "failed", settledAtMs, code: event.code, error: event.error }
    case "tool.denied":
      return { status: "denied", settledAtMs, error: event.reason }
    case "tool.cancelled":
    case "task.cancelled":
      return { status: "cancelled", settledAtMs, error: event.reason }
    case "tool.delivered":
      return { delivered: true, deliveryError: undefined }
    case "tool.delivery_failed":
      return { delivered: false, deliveryError: event.error }
    case "task.accepted":
      return {}
    case "task.completed":
      return { status: "completed", settledAtMs, result: event.result }
    case "task.delivery_failed":
      return { deliveryError: event.error }
  }
}

/** The same, with a mark if a result or an error was left out of the record. */
const markedChangeOf = (event: CallEvent | TaskEvent): Partial<CallState> => {
  const change = changeOf(event)
  return event.redacted === true && (change.result === null || change.error === "")
    ? { ...change, blanked: true }
    : change
}

const isCallPending = (call: CallState) =>
  call.status !== "cancelled" && !call.delivered && call.deliveryError === undefined

/** `remember` bounds how many calls and tasks are kept, for a live session that needs only the latest. */
export const makeToolCalls = (remember: number): ToolCalls => {
  const calls = new Recent<string, Types.Mutable<CallState>>(remember)
  const tasks = new Recent<string, Types.Mutable<TaskState>>(remember)

  return {
    add(event) {
      const at = event.sessionTimeMs
      if (event.type === "tool.requested") {
        if (calls.has(event.call.callId)) return
        const mark = event.redacted === true && event.call.arguments === null && { blanked: true }
        calls.set(event.call.callId, {
          ...event.call,
          ...mark,
          status: "requested",
          requestedAtMs: at,
          delivered: false
        })
      } else if (isTaskEvent(event)) {
        const { taskId, callId } = event
        const task = tasks.get(taskId) ?? { taskId, callId, status: "accepted", acceptedAtMs: at }
        tasks.set(taskId, Object.assign(task, markedChangeOf(event)))
      } else if (isCallEvent(event)) {
        const call = calls.get(event.callId)
        if (call !== undefined) Object.assign(call, markedChangeOf(event))
      }
    },
    snapshot: () => structuredClone({ calls: [...calls.values()], tasks: [...tasks.values()] }),
    isPending: () =>
      [...calls.values()].some(isCallPending) || [...tasks.values()].some((task) => task.settledAtMs === undefined)
  }
}
