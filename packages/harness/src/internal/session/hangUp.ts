import { Effect, Option } from "effect"
import type { Session } from "../../model/session.ts"
import { checkDuration } from "#protocol/checks"
import type { SessionParts } from "./sessionParts.ts"

/** A continuous model's last word is known only by the silence after it. */
const trailingSilenceMs = 800

export const hangUp = Effect.fnUntraced(function* (
  { ending, floor: keeper, journal }: SessionParts,
  options: Parameters<Session["hangUp"]>[0]
) {
  const { state } = journal
  const { agent, floor } = state
  const timeoutMs = yield* checkDuration("timeout", options?.timeout ?? "15 seconds")
  const cutsBefore = floor.interruptions
  const isCalledOff = () => options?.unlessInterrupted === true && floor.interruptions > cutsBefore
  const heardAtMs = () =>
    agent.isContinuous
      ? state.pausedSinceMs() + trailingSilenceMs
      : Math.max(state.pausedSinceMs(), floor.playout.playedOutAtMs())
  const heard = journal.waitUntil(() => (isCalledOff() ? 0 : keeper.hasSpeechWaiting() ? Infinity : heardAtMs()))
  yield* Effect.timeoutOption(Effect.raceFirst(heard, ending.requested), timeoutMs)
  return isCalledOff() ? Option.none() : Option.some(yield* ending.close(options?.reason ?? "hung_up"))
})
