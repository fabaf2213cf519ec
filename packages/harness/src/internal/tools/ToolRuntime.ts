import { Context, Effect, Result, Semaphore } from "effect"
import type { ToolCall } from "effect-duplex/protocol"
import type { Verdict } from "../../Policy.ts"
import type { ToolAnswer } from "../../VoiceProvider.ts"
import { Journal } from "../journal/Journal.ts"
import { ProviderLink } from "../link/ProviderLink.ts"
import type { OpenCall } from "../state/work.ts"
import { failure } from "./failures.ts"
import { Workers } from "./hostCode.ts"
import { decide } from "./policyGate.ts"
import { outcomeOfRepeat, repeatOf } from "./repeatedCalls.ts"
import { type CallParts, type Outcome, runCall } from "./runCall.ts"
import { TaskSupervisor } from "./TaskSupervisor.ts"
import { tellStatus } from "./tellStatus.ts"
import { after, Fibers, type Toolbox, type ToolParts } from "./toolbox.ts"

const answerOf = (outcome: Outcome): ToolAnswer => {
  if (outcome.type === "tool.completed") return outcome.outcome
  if (outcome.type === "tool.denied") return { type: "denied", reason: outcome.reason }
  return { type: "failed", code: outcome.code, error: outcome.error }
}

/** A later connection that has the call only as a note in its history gets the result as one too. */
const deliver = Effect.fnUntraced(function* (
  { journal, link }: ToolParts,
  sent: WeakSet<OpenCall>,
  open: OpenCall,
  reply: ToolAnswer
) {
  const { agent } = journal.state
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
      isSent = (yield* link.appendContext({ kind: quiet ? "background" : "say", text }, { links: after(open) })).isSent
    }
  }
})

class Runtime {
  #mode: "open" | "closed" | "suspended" = "open"
  /** A model in this process can ask again before the delivery is logged, and it then knows the outcome. */
  readonly #sent = new WeakSet<OpenCall>()
  readonly #fibers: Fibers
  readonly #parts: CallParts

  constructor({ journal, link, toolbox }: ToolParts, tasks: TaskSupervisor["Service"], fibers: Fibers) {
    this.#fibers = fibers
    this.#parts = {
      toolbox,
      journal,
      link,
      tasks,
      workers: new Workers(),
      awaited: new Map(),
      slots: Semaphore.makeUnsafe(Math.min(toolbox.bounds.maxConcurrentCalls, Number.MAX_SAFE_INTEGER)),
      isUnsettled: (open) => this.#isOpen(open) && open.outcome === undefined
    }
  }

  #isOpen(open: OpenCall): boolean {
    return this.#mode === "open" && this.#parts.journal.state.work.calls.get(open.call.callId) === open
  }

  // 1. The model asks.

  /** Logs a call and starts on it, unless its id has been seen before. */
  request(call: ToolCall): void {
    const { journal } = this.#parts
    const { work } = journal.state
    const { callId } = call
    if (work.hasSeen(callId)) return
    journal.record({ type: "tool.requested", call }, { correlationId: callId })
    const open = work.calls.get(callId)
    if (open === undefined || this.#mode === "suspended") return
    if (this.#mode === "closed") return this.#cancel(open, "session_closed")
    const refusal = this.#refusal()
    this.adopt(open, refusal && { type: "tool.failed", callId, ...refusal })
  }

  #refusal() {
    const { maxPendingCalls, maxToolRounds } = this.#parts.toolbox.bounds
    const { turns, work } = this.#parts.journal.state
    if (work.calls.size > maxPendingCalls) {
      return failure("too_many_calls", `Not run: ${maxPendingCalls} calls are already pending`)
    }
    if (turns.tally.toolRounds <= maxToolRounds) return undefined
    const error = `Not run: the caller has heard nothing for ${maxToolRounds} rounds of tool calls. Speak to them first.`
    return failure("tool_loop", error)
  }

  // 2. The call gets its outcome: from its handler, or from the same call that is already at work.

  /** Goes on with a call that is in the log. With an outcome, it is not run. */
  adopt(open: OpenCall, given: Outcome | undefined = open.outcome): void {
    const { journal, toolbox } = this.#parts
    const repeat =
      given === undefined &&
      open.last.type === "tool.requested" &&
      repeatOf(open, toolbox, journal.state.work, (each) => this.#sent.has(each))
    if (repeat) journal.record(repeat, after(open))
    const finding =
      given !== undefined
        ? Effect.succeed(given)
        : open.last.type === "tool.repeated"
          ? outcomeOfRepeat(open.last, journal)
          : runCall(this.#parts, open)
    const answering = Effect.flatMap(finding, (outcome) => this.#answer(open, outcome))
    this.#fibers.run(open.call.callId, answering)
  }

  decide(callId: string, verdict: Verdict) {
    return decide(this.#parts.awaited, callId, verdict)
  }

  // 3. The outcome is made durable, unless the store is away, and then the model is told. A task starts only after that.

  #answer(open: OpenCall, outcome: Outcome) {
    const { journal, link, tasks } = this.#parts
    const { call } = open
    const { callId } = call
    return Effect.gen({ self: this }, function* () {
      const record = open.outcome ?? journal.record(outcome, after(open))
      const reply = answerOf(outcome)
      const taskId = reply.type === "accepted_task" ? reply.taskId : undefined
      tasks.cancelFor(callId, outcome.type === "tool.completed" ? "tool_answered_otherwise" : "tool_failed", taskId)
      yield* journal.flushUnlessAway
      const status = taskId !== undefined ? "background" : reply.type === "completed" ? "completed" : "failed"
      this.#sent.add(open)
      yield* tellStatus(link, call, status, record, taskId)
      const delivery = yield* Effect.result(deliver(this.#parts, this.#sent, open, reply))
      // The provider may have refused the result already, from inside `send`.
      if (!this.#isOpen(open)) return
      if (Result.isFailure(delivery)) {
        return this.#undelivered(open, delivery.failure.message, "tool_result_delivery_failed")
      }
      const delivered = journal.record({ type: "tool.delivered", callId }, after(open))
      if (taskId !== undefined) tasks.start(open, taskId, delivered)
    })
  }

  // The other endings: the outcome cannot be delivered, or the call is cancelled.

  /** The vendor no longer wants a call. */
  withdraw(callId: string): void {
    const open = this.#parts.journal.state.work.calls.get(callId)
    if (this.#mode === "suspended") return
    if (open !== undefined) this.#cancel(open, "withdrawn")
    else this.#parts.tasks.cancelFor(callId, "withdrawn")
  }

  /** The vendor refused a result after the provider had taken it. */
  refused(callId: string, error: string): void {
    const { journal, tasks } = this.#parts
    journal.record({ type: "tool.delivery_failed", callId, error, source: "provider" }, { correlationId: callId })
    tasks.cancelFor(callId, "tool_result_delivery_failed")
  }

  /** Settles every call at once, unless they are left for a resume, then waits for the handlers to stop. */
  stop(suspends: boolean): Effect.Effect<void> {
    const { journal, workers } = this.#parts
    return Effect.suspend(() => {
      this.#mode = suspends ? "suspended" : "closed"
      if (!suspends) for (const open of journal.state.work.calls.values()) this.#cancel(open, "session_closed")
      this.#fibers.interruptAll()
      return workers.stop()
    })
  }

  #undelivered(open: OpenCall, error: string, reason: string): void {
    const { callId } = open.call
    this.#parts.journal.record({ type: "tool.delivery_failed", callId, error, source: "harness" }, after(open))
    this.#parts.tasks.cancelFor(callId, reason)
  }

  #cancel(open: OpenCall, reason: string): void {
    const { callId } = open.call
    if (open.outcome !== undefined) this.#undelivered(open, `It was not delivered: ${reason}`, reason)
    else {
      this.#parts.tasks.cancelFor(callId, reason)
      this.#parts.journal.record({ type: "tool.cancelled", callId, reason }, after(open))
    }
    this.#fibers.interrupt(callId)
  }
}

/** Takes each tool call from the model's request to the delivery of its one outcome. */
export class ToolRuntime extends Context.Service<ToolRuntime, Runtime>()("effect-duplex/internal/ToolRuntime") {}

export const openToolRuntime = Effect.fnUntraced(function* (toolbox: Toolbox) {
  const parts = { toolbox, journal: yield* Journal, link: yield* ProviderLink }
  return new Runtime(parts, yield* TaskSupervisor, yield* Fibers.make(toolbox))
})
