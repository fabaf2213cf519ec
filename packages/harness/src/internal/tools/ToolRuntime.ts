import { Context, Deferred, Effect, Equal, Exit, Layer, Result } from "effect"
import type { ToolCall } from "effect-duplex/protocol"
import type { ToolAnswer } from "../../VoiceProvider.ts"
import type { Connection } from "../link/connection.ts"
import { makeExecution, type Outcome, type Pending, type Toolbox } from "./runCall.ts"
import { Journal } from "../journal/Journal.ts"
import type { Unfinished } from "../past.ts"
import { ProviderLink } from "../link/ProviderLink.ts"
import { outcomeOfRepeat } from "./repeatedCalls.ts"
import { Setup } from "../setup.ts"
import { makeStatus } from "../status.ts"
import { TaskSupervisor } from "./TaskSupervisor.ts"

const answerOf = (outcome: Outcome): ToolAnswer => {
  if (outcome.type === "tool.completed") return outcome.outcome
  if (outcome.type === "tool.denied") return { type: "denied", reason: outcome.reason }
  return { type: "failed", code: outcome.code, error: outcome.error }
}

const make = Effect.fnUntraced(function* (toolbox: Toolbox) {
  const { bounds } = yield* Setup
  const journal = yield* Journal
  const link = yield* ProviderLink
  const tasks = yield* TaskSupervisor
  const tellStatus = yield* makeStatus
  const { advance, execute, note, ...execution } = yield* makeExecution(toolbox)
  const seen = new Set(journal.past?.callIds())
  const pending = new Map<string, Pending>()
  let state: "open" | "closed" | "suspended" = "open"

  const undelivered = (entry: Pending, error: string) => {
    const { callId } = entry.call
    pending.delete(callId)
    note(entry, { type: "tool.delivery_failed", callId, error, source: "harness" })
    tasks.cancelFor(callId, "tool_result_delivery_failed")
  }

  /** A later connection has the call only as a note in its history, so it gets the result as one too. */
  const sendOn = (
    connection: Connection,
    { call: { callId, name }, connection: asker, last }: Pending,
    answer: ToolAnswer
  ) => {
    if (connection.number === asker || !connection.provider.capabilities.supportsAsyncContext) {
      return connection.send({ type: "tool_result", callId, name, answer })
    }
    const text = `The tool ${name} (${callId}) has answered: ${JSON.stringify(answer)}`
    return Effect.asVoid(
      link.appendOn(connection, { kind: "say", text }, { links: { correlationId: callId, causationId: last.id } })
    )
  }

  const answer = Effect.fnUntraced(function* (entry: Pending, outcome: Outcome) {
    const { call } = entry
    const { callId } = call
    entry.settled = true
    const record = outcome === entry.last ? entry.last : advance(entry, outcome)
    Deferred.doneUnsafe(entry.outcome, Exit.succeed(outcome))
    const reply = answerOf(outcome)
    const taskId = reply.type === "accepted_task" ? reply.taskId : undefined
    tasks.cancelFor(callId, outcome.type === "tool.completed" ? "tool_answered_otherwise" : "tool_failed", taskId)
    yield* journal.flush
    const status = taskId !== undefined ? "background" : reply.type === "completed" ? "completed" : "failed"
    yield* tellStatus(call, status, record, taskId)
    const sent = yield* Effect.result(link.onLive((connection) => sendOn(connection, entry, reply)))
    if (Result.isFailure(sent)) return undelivered(entry, sent.failure.message)
    // The provider may have refused the result already, from inside `send`.
    if (!pending.delete(callId)) return
    const delivered = advance(entry, { type: "tool.delivered", callId })
    if (taskId !== undefined) yield* tasks.activate(call, taskId, entry.tasks, delivered)
  })

  const cancel = (entry: Pending, reason: string) => {
    const { callId } = entry.call
    pending.delete(callId)
    if (!entry.settled) advance(entry, { type: "tool.cancelled", callId, reason })
    else {
      note(entry, { type: "tool.delivery_failed", callId, error: `It was not delivered: ${reason}`, source: "harness" })
    }
    entry.settled = true
    tasks.cancelFor(callId, reason)
    entry.fiber?.interruptUnsafe()
    if (state === "open") Deferred.doneUnsafe(entry.outcome, Exit.succeed(undefined))
  }

  const runFork = Effect.runForkWith(toolbox.services)

  const noteRepeat = (entry: Pending) => {
    const { arguments: args, callId, name } = entry.call
    const action = toolbox.tools.find((tool) => tool.name === name)?.onRepeat ?? "allow"
    if (action === "allow") return
    const isSame = (call: ToolCall) => call.name === name && Equal.equals(call.arguments, args)
    const first =
      [...pending.values()].find(({ call, last, settled }) => !settled && last.type !== "tool.repeated" && isSame(call))
        ?.call ?? tasks.findCall(isSame)
    if (first !== undefined) advance(entry, { type: "tool.repeated", callId, firstCallId: first.callId, action })
  }

  const begin = (given: Omit<Pending, "outcome">, outcome?: Outcome) => {
    const entry = { ...given, outcome: Deferred.makeUnsafe<Outcome | undefined>() }
    if (state === "closed") return cancel(entry, "session_closed")
    if (outcome === undefined && entry.last.type === "tool.requested") noteRepeat(entry)
    const { last } = entry
    const overloaded = pending.size >= bounds.maxPendingCalls
    const finding =
      outcome !== undefined
        ? Effect.succeed(outcome)
        : last.type === "tool.repeated" && !overloaded
          ? outcomeOfRepeat(last, pending.get(last.firstCallId)?.outcome)
          : execute(entry, overloaded)
    pending.set(entry.call.callId, entry)
    // A failed flush ends the session, and that settles the call.
    entry.fiber = runFork(
      Effect.andThen(Effect.yieldNow, Effect.ignore(Effect.flatMap(finding, (found) => answer(entry, found))))
    )
  }

  return {
    decide: execution.decide,
    pending: () => pending.size,

    /** Logs a call and starts on it, unless its id has been seen before. */
    request(call: ToolCall) {
      if (seen.has(call.callId)) return
      seen.add(call.callId)
      const last = journal.record({ type: "tool.requested", call }, { correlationId: call.callId })
      if (state !== "suspended") begin({ call, last, connection: link.connection(), tasks: new Set(), settled: false })
    },

    /** Goes on with a call from the log: runs it or, given its outcome, delivers that. */
    adopt({ call, last }: Unfinished, outcome?: Outcome) {
      const taskIds =
        outcome?.type === "tool.completed" && outcome.outcome.type === "accepted_task" ? [outcome.outcome.taskId] : []
      begin({ call, last, connection: 0, tasks: new Set(taskIds), settled: outcome === last }, outcome)
    },

    withdraw(callId: string) {
      const entry = pending.get(callId)
      if (entry !== undefined) cancel(entry, "withdrawn")
      else tasks.cancelFor(callId, "withdrawn")
    },
    /** The vendor refused a result after the provider had taken it. */
    refused(callId: string, error: string) {
      const entry = pending.get(callId)
      if (entry?.settled === true) pending.delete(callId)
      journal.record({ type: "tool.delivery_failed", callId, error, source: "provider" }, { correlationId: callId })
      tasks.cancelFor(callId, "tool_result_delivery_failed")
    },
    /** Settles every call at once, unless they are left for a resume, then waits for the handlers to stop. */
    stop: (suspends: boolean) =>
      Effect.suspend(() => {
        state = suspends ? "suspended" : "closed"
        for (const entry of pending.values()) {
          if (!suspends) cancel(entry, "session_closed")
          entry.settled = true
          entry.fiber?.interruptUnsafe()
        }
        return execution.stop
      })
  }
})

/** Takes each tool call from the model's request to the delivery of its one outcome. */
export class ToolRuntime extends Context.Service<ToolRuntime, Effect.Success<ReturnType<typeof make>>>()(
  "effect-duplex/internal/ToolRuntime"
) {
  static readonly layer = (toolbox: Toolbox) => Layer.effect(ToolRuntime, make(toolbox))
}
