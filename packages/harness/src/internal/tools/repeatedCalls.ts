import { Effect, Equal } from "effect"
import type { EventBody } from "effect-duplex/protocol"
import type { Journal } from "../journal/Journal.ts"
import type { OpenCall, Work } from "../state/work.ts"
import type { Outcome } from "./runCall.ts"
import type { Toolbox } from "./toolbox.ts"

/** The record that says that a call repeats an earlier one whose outcome the model has not been sent. */
export const repeatOf = (
  open: OpenCall,
  { tools }: Toolbox,
  work: Work,
  isSent: (open: OpenCall) => boolean
): EventBody<"tool.repeated"> | undefined => {
  const { arguments: args, callId, name } = open.call
  const tool = tools.find((each) => each.name === name)
  const action = tool?.onRepeat ?? "join"
  if (tool === undefined || action === "allow") return undefined
  const calls = [...work.calls.values()]
  const running = calls.slice(0, calls.indexOf(open)).filter((each) => !isSent(each) && !each.isRepeat)
  const first = [...running, ...work.tasks.values()].find(
    ({ call }) => call.name === name && Equal.equals(call.arguments, args)
  )
  return first && { type: "tool.repeated", callId, firstCallId: first.call.callId, action }
}

/** The outcome of such a call. If the first has been answered already, only its task is still at work. */
export const outcomeOfRepeat = (
  { action, callId, firstCallId }: EventBody<"tool.repeated">,
  journal: Journal["Service"]
): Effect.Effect<Outcome> => {
  const note = `The same call (${firstCallId}) was made already, and its outcome holds for this one too.`
  if (action === "refuse") return Effect.succeed({ type: "tool.denied", callId, reason: note })
  const joined: Outcome = {
    type: "tool.completed",
    callId,
    outcome: { type: "completed", result: { status: "joined", note } }
  }
  const { calls } = journal.state.work
  const first = calls.get(firstCallId)
  if (first === undefined) return Effect.succeed(joined)
  const settled = journal.waitUntil(() => (first.outcome === undefined && calls.has(firstCallId) ? Infinity : 0))
  return Effect.map(settled, (): Outcome => {
    const { outcome } = first
    if (outcome === undefined) {
      const error = `It was joined to the same call (${firstCallId}), which was cancelled. That may or may not have had its effect.`
      return { type: "tool.failed", callId, code: "outcome_unknown", error }
    }
    if (outcome.type === "tool.denied") return { type: outcome.type, callId, reason: outcome.reason }
    if (outcome.type === "tool.failed") return { type: outcome.type, callId, code: outcome.code, error: outcome.error }
    // A task belongs to one call, and reports once.
    return outcome.outcome.type === "accepted_task" ? joined : { type: outcome.type, callId, outcome: outcome.outcome }
  })
}
