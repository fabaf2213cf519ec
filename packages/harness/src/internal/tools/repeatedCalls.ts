import { Deferred, Effect } from "effect"
import type { EventBody } from "effect-duplex/protocol"
import type { Outcome } from "./runCall.ts"

/**
 * The outcome of a call that repeats another. `first` gives that one's outcome, or nothing if it was cancelled. It is
 * missing once the first has been answered, as it has if only its task is still at work.
 */
export const outcomeOfRepeat = Effect.fnUntraced(function* (
  { action, callId, firstCallId }: EventBody<"tool.repeated">,
  first: Deferred.Deferred<Outcome | undefined> | undefined
): Effect.fn.Return<Outcome> {
  const note = `The same call (${firstCallId}) was made already, and its outcome holds for this one too.`
  if (action === "refuse") return { type: "tool.denied", callId, reason: note }
  const joined: Outcome = {
    type: "tool.completed",
    callId,
    outcome: { type: "completed", result: { status: "joined", note } }
  }
  if (first === undefined) return joined
  const outcome = yield* Deferred.await(first)
  if (outcome === undefined) {
    const error = `It was joined to the same call (${firstCallId}), which was cancelled. That may or may not have had its effect.`
    return { type: "tool.failed", callId, code: "outcome_unknown", error }
  }
  if (outcome.type === "tool.denied") return { type: outcome.type, callId, reason: outcome.reason }
  if (outcome.type === "tool.failed") return { type: outcome.type, callId, code: outcome.code, error: outcome.error }
  // A task belongs to one call, and reports once.
  return outcome.outcome.type === "accepted_task" ? joined : { type: outcome.type, callId, outcome: outcome.outcome }
})
