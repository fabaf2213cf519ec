import { Effect } from "effect"
import type { Session } from "effect-duplex"

/** A response that has called a tool may still have words to come. One that waits for the result never ends. */
const unfinishedMs = 1500

/** Waits until what the agent and the host are saying has been heard, for 30 seconds at most. */
export const lastWords = (session: Session.Session): Effect.Effect<unknown> => {
  const { state, waitUntil } = session.control
  return Effect.suspend(() => {
    const sinceMs = state.nowMs
    const heardAtMs = () => {
      if (state.hasSpeechWaiting) return Infinity
      const mayGoOnUntilMs = Math.max(sinceMs, state.speechEndsAtMs) + unfinishedMs
      const isOpenEnded = state.isResponding || state.isContinuous
      return isOpenEnded ? mayGoOnUntilMs : state.agentDoneAtMs
    }
    return Effect.timeoutOption(waitUntil(heardAtMs), "30 seconds")
  })
}
