import { Cause, Deferred, Duration, Effect, Exit, Predicate, Result, type Semaphore } from "effect"
import type { EventBody } from "effect-duplex/protocol"
import { excerpt } from "#common/text"
import type { Session } from "../../model/session.ts"
import type { Accepted } from "../../Task.ts"
import { Call, type NoReply, type Tool } from "../../Tool.ts"
import { sessionError } from "#protocol/checks"
import type { OpenCall } from "../state/work.ts"
import { failure, type Failure, failureOf, notRecorded, resultOf } from "./failures.ts"
import { updateOf, type Workers } from "./hostCode.ts"
import { type Awaited, checkPolicy } from "./policyGate.ts"
import type { TaskSupervisor } from "./TaskSupervisor.ts"
import { tellStatus } from "./tellStatus.ts"
import { after, type ToolParts } from "./toolbox.ts"

export type Outcome = EventBody<"tool.completed" | "tool.failed" | "tool.denied">

/** By tag, since an agent may bring its own copy of this package. */
const isAccepted = (value: unknown): value is Accepted => Predicate.isTagged(value, "effect-duplex/Task/Accepted")

const isNoReply = (value: unknown): value is NoReply => Predicate.isTagged(value, "effect-duplex/Tool/NoReply")

/** What all the calls of a session share. */
export interface CallParts extends ToolParts {
  readonly tasks: TaskSupervisor["Service"]
  readonly workers: Workers
  readonly awaited: Awaited
  readonly slots: Semaphore.Semaphore
  readonly isUnsettled: (open: OpenCall) => boolean
}

/** The call as its handler sees it. Once the call has settled, a handler that runs on can add nothing. */
const handleOf = ({ isUnsettled, journal, tasks, toolbox }: CallParts, open: OpenCall, session: Session) => {
  const { callId } = open.call
  return Call.of({
    session,
    callId,
    progress: (value) =>
      Effect.flatMap(updateOf(value, toolbox.bounds.maxToolBytes), (update) => {
        if (!isUnsettled(open)) return Effect.void
        journal.record({ type: "tool.progress", callId, update }, after(open))
        return Effect.asVoid(journal.flushUnlessAway)
      }),
    "~startTask": (work, options) =>
      Effect.suspend(() =>
        isUnsettled(open)
          ? tasks.accept(open, work, options)
          : Effect.fail(sessionError("Ended", `The call ${callId} has already been answered`))
      )
  })
}

const timeoutOf = (tool: Tool, { toolbox }: CallParts) => Duration.toMillis(tool.timeout ?? toolbox.bounds.toolTimeout)

const runHandler = Effect.fnUntraced(function* (
  parts: CallParts,
  open: OpenCall,
  tool: Tool,
  work: Parameters<Workers["run"]>[0],
  handle: Call["Service"]
) {
  const { journal, link, workers } = parts
  const { callId, name } = open.call
  const repeatable = tool.repeatable ? { repeatable: true } : undefined
  const started = journal.record({ type: "tool.started", callId, name, ...repeatable }, after(open))
  // If the process dies from here on, the log knows that the handler may have had its effect.
  const durable = yield* Effect.result(journal.flush)
  if (Result.isFailure(durable)) return Result.fail(notRecorded(durable.failure))
  yield* tellStatus(link, open.call, "running", started)
  // The time that a caller takes over their keys is not the handler's. A collection has timeouts of its own.
  const timeoutMs = timeoutOf(tool, parts)
  const dueAtMs = journal.now() + timeoutMs
  const keying = journal.waitUntil(() => {
    const ms = tool.timeout === undefined ? journal.state.phone.collectingMs(callId) : 0
    return ms === 0 ? 0 : dueAtMs + ms
  })
  return yield* journal.telemetry.within(callId, workers.run(work, handle, timeoutMs, keying))
})

/** Takes a call through its arguments' check, the policy and its handler, to an outcome. */
export const runCall = Effect.fnUntraced(
  function* (parts: CallParts, open: OpenCall): Effect.fn.Return<Outcome, unknown> {
    const { journal, link, slots, toolbox, workers } = parts
    const { call } = open
    const { callId, name } = call
    const failed = (why: Failure): Outcome => ({ type: "tool.failed", callId, ...why })
    // A call that is run again was offered and allowed the first time.
    const hasRun = open.last.type === "tool.started"
    const isOffered = hasRun || journal.state.agent.offers(name)
    const tool = toolbox.tools.find((each) => each.name === name && (isOffered || each.isAlwaysActive))
    if (tool === undefined) return failed(failure("unknown_tool", `There is no tool called ${name}`))
    if (!Predicate.isObject(call.arguments)) {
      const given = excerpt(JSON.stringify(call.arguments), 200)
      return failed(failure("invalid_arguments", `The arguments are not a JSON object: ${given}`))
    }

    const handle = handleOf(parts, open, yield* Deferred.await(toolbox.session))
    const prepare = Effect.suspend(() => tool.prepare(structuredClone(call.arguments)))
    const scoped = prepare.pipe(Effect.scoped, Effect.provideService(Call, handle))
    const prepared = yield* workers.attempt(scoped, timeoutOf(tool, parts))
    if (prepared === undefined) return failed(failure("timeout", "Not run: checking the arguments took too long"))
    if (Exit.isFailure(prepared)) return failed(failureOf(prepared.cause))
    const { needsApproval, work } = prepared.value

    const onAsk = Effect.suspend(() => {
      const asked = journal.record({ type: "tool.approval_requested", callId }, after(open))
      return tellStatus(link, call, "awaiting_approval", asked)
    })
    const denial = hasRun ? undefined : yield* checkPolicy(parts, { call, needsApproval, onAsk })
    if (denial !== undefined) return { type: "tool.denied", callId, ...denial }

    const value = yield* slots.withPermit(runHandler(parts, open, tool, work, handle))
    if (Result.isFailure(value)) return failed(value.failure)
    const { success: given } = value
    const completed = { type: "tool.completed", callId } as const
    if (isAccepted(given)) return { ...completed, outcome: { type: "accepted_task", taskId: String(given.taskId) } }
    const json = resultOf(isNoReply(given) ? given.result : given, toolbox.bounds.maxToolBytes)
    if (Result.isFailure(json)) return failed(json.failure)
    const quiet = isNoReply(given) && { noReply: true }
    return { ...completed, outcome: { type: "completed", result: json.success }, ...quiet }
  },
  // Even reading what the host's code gave back can throw, and the call still needs its outcome.
  (running, _, open) =>
    Effect.catchDefect(running, (defect) =>
      Effect.succeed<Outcome>({ type: "tool.failed", callId: open.call.callId, ...failureOf(Cause.die(defect)) })
    )
)
