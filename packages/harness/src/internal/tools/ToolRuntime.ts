import { Context, Effect, Result } from "effect"
import type { ToolCall } from "effect-duplex/protocol"
import type { ToolAnswer } from "../../VoiceProvider.ts"
import { Journal } from "../journal/Journal.ts"
import { ProviderLink } from "../link/ProviderLink.ts"
import type { OpenCall } from "../state/work.ts"
import { failure } from "./failures.ts"
import { outcomeOfRepeat, repeatOf } from "./repeatedCalls.ts"
import { makeCallRunner, type Outcome } from "./runCall.ts"
import { TaskSupervisor } from "./TaskSupervisor.ts"
import { tellStatus } from "./tellStatus.ts"
import { after, makeFibers, type Toolbox } from "./toolbox.ts"

const answerOf = (outcome: Outcome): ToolAnswer => {
  if (outcome.type === "tool.completed") return outcome.outcome
  if (outcome.type === "tool.denied") return { type: "denied", reason: outcome.reason }
  return { type: "failed", code: outcome.code, error: outcome.error }
}

const make = Effect.fnUntraced(function* (toolbox: Toolbox) {
  const { maxPendingCalls, maxToolRounds } = toolbox.bounds
  const journal = yield* Journal
  const link = yield* ProviderLink
  const tasks = yield* TaskSupervisor
  const { agent, turns, work } = journal.state
  const fibers = yield* makeFibers(toolbox)
  let mode: "open" | "closed" | "suspended" = "open"
  /** A model in this process can ask again before the delivery is logged, and it then knows the outcome. */
  const sent = new WeakSet<OpenCall>()
  const isOpen = (open: OpenCall) => mode === "open" && work.calls.get(open.call.callId) === open
  const runner = yield* makeCallRunner(toolbox, (open) => isOpen(open) && open.outcome === undefined)

  // 1. The model asks.

  const request = (call: ToolCall) => {
    const { callId } = call
    if (work.hasSeen(callId)) return
    journal.record({ type: "tool.requested", call }, { correlationId: callId })
    const open = work.calls.get(callId)
    if (open === undefined || mode === "suspended") return
    if (mode === "closed") return cancel(open, "session_closed")
    const refusal = refusalOf()
    adopt(open, refusal && { type: "tool.failed", callId, ...refusal })
  }

  const refusalOf = () => {
    if (work.calls.size > maxPendingCalls) {
      return failure("too_many_calls", `Not run: ${maxPendingCalls} calls are already pending`)
    }
    if (turns.tally.toolRounds <= maxToolRounds) return undefined
    const error = `Not run: the caller has heard nothing for ${maxToolRounds} rounds of tool calls. Speak to them first.`
    return failure("tool_loop", error)
  }

  // 2. The call gets its outcome: from its handler, or from the same call that is already at work.

  const adopt = (open: OpenCall, given: Outcome | undefined = open.outcome) => {
    const repeat =
      given === undefined &&
      open.last.type === "tool.requested" &&
      repeatOf(open, toolbox, work, (each) => sent.has(each))
    if (repeat) journal.record(repeat, after(open))
    const finding =
      given !== undefined
        ? Effect.succeed(given)
        : open.last.type === "tool.repeated"
          ? outcomeOfRepeat(open.last, journal)
          : runner.run(open)
    const answering = Effect.flatMap(finding, (outcome) => answer(open, outcome))
    fibers.run(open.call.callId, answering)
  }

  // 3. The outcome is made durable, unless the store is away, and then the model is told. A task starts only after that.

  const answer = Effect.fnUntraced(function* (open: OpenCall, outcome: Outcome) {
    const { call } = open
    const { callId } = call
    const record = open.outcome ?? journal.record(outcome, after(open))
    const reply = answerOf(outcome)
    const taskId = reply.type === "accepted_task" ? reply.taskId : undefined
    tasks.cancelFor(callId, outcome.type === "tool.completed" ? "tool_answered_otherwise" : "tool_failed", taskId)
    yield* journal.flushUnlessAway
    const status = taskId !== undefined ? "background" : reply.type === "completed" ? "completed" : "failed"
    sent.add(open)
    yield* tellStatus(link, call, status, record, taskId)
    const delivery = yield* Effect.result(deliver(open, reply))
    // The provider may have refused the result already, from inside `send`.
    if (!isOpen(open)) return
    if (Result.isFailure(delivery)) return undelivered(open, delivery.failure.message, "tool_result_delivery_failed")
    const delivered = journal.record({ type: "tool.delivered", callId }, after(open))
    if (taskId !== undefined) tasks.start(open, taskId, delivered)
  })

  /** A later connection that has the call only as a note in its history gets the result as one too. */
  const deliver = Effect.fnUntraced(function* (open: OpenCall, reply: ToolAnswer) {
    const { callId, name } = open.call
    const quiet = open.outcome?.type === "tool.completed" && open.outcome.noReply === true && { noReply: true }
    for (let isSent = false; !isSent;) {
      sent.delete(open)
      yield* link.whenLive
      sent.add(open)
      const knowsCall = open.connection === agent.connection || agent.isAttached
      if (knowsCall || !link.provider().capabilities.supportsAsyncContext) {
        isSent = yield* link.send({ type: "tool_result", callId, name, answer: reply, ...quiet })
      } else {
        const text = `The tool ${name} (${callId}) has answered: ${JSON.stringify(reply)}`
        isSent = (yield* link.appendContext({ kind: quiet ? "background" : "say", text }, { links: after(open) }))
          .isSent
      }
    }
  })

  // The other endings: the outcome cannot be delivered, or the call is cancelled.

  const undelivered = (open: OpenCall, error: string, reason: string) => {
    const { callId } = open.call
    journal.record({ type: "tool.delivery_failed", callId, error, source: "harness" }, after(open))
    tasks.cancelFor(callId, reason)
  }

  const cancel = (open: OpenCall, reason: string) => {
    const { callId } = open.call
    if (open.outcome !== undefined) undelivered(open, `It was not delivered: ${reason}`, reason)
    else {
      tasks.cancelFor(callId, reason)
      journal.record({ type: "tool.cancelled", callId, reason }, after(open))
    }
    fibers.interrupt(callId)
  }

  return {
    /** Logs a call and starts on it, unless its id has been seen before. */
    request,
    /** Goes on with a call from the log. With an outcome, it is not run. */
    adopt,
    decide: runner.decide,
    /** The vendor no longer wants a call. */
    withdraw(callId: string) {
      const open = work.calls.get(callId)
      if (mode === "suspended") return
      if (open !== undefined) cancel(open, "withdrawn")
      else tasks.cancelFor(callId, "withdrawn")
    },
    /** The vendor refused a result after the provider had taken it. */
    refused(callId: string, error: string) {
      journal.record({ type: "tool.delivery_failed", callId, error, source: "provider" }, { correlationId: callId })
      tasks.cancelFor(callId, "tool_result_delivery_failed")
    },
    /** Settles every call at once, unless they are left for a resume, then waits for the handlers to stop. */
    stop: (suspends: boolean) =>
      Effect.suspend(() => {
        mode = suspends ? "suspended" : "closed"
        if (!suspends) for (const open of work.calls.values()) cancel(open, "session_closed")
        fibers.interruptAll()
        return runner.stop
      })
  }
})

/** Takes each tool call from the model's request to the delivery of its one outcome. */
export class ToolRuntime extends Context.Service<ToolRuntime>()("effect-duplex/internal/ToolRuntime", { make }) {
  static readonly open = (toolbox: Toolbox) => make(toolbox)
}
