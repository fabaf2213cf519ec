import { Effect } from "effect"
import type { Session } from "effect-duplex"

/** A response that has called a tool may still have words to come. One that waits for the result never ends. */
const unfinishedMs = 1500

/** Waits until what the agent and the host are saying has been heard, for 30 seconds at most. */
export const lastWords = (session: Session.Session): Effect.Effect<unknown> => {
  const { floor, journal } = session["~parts"]
  const { state } = journal
  return Effect.suspend(() => {
    const sinceMs = journal.now()
    const heardAtMs = () => {
      if (floor.hasSpeechWaiting()) return Infinity
      const mayGoOnUntilMs = Math.max(sinceMs, state.floor.playout.speechEndsAtMs()) + unfinishedMs
      const isOpenEnded = state.floor.isResponding || state.agent.isContinuous
      return isOpenEnded ? mayGoOnUntilMs : floor.agentDoneAtMs()
    }
    return Effect.timeoutOption(journal.waitUntil(heardAtMs), "30 seconds")
  })
}
