import { SessionState } from "#harness/state/SessionState"
import type { SessionEvent } from "effect-duplex/protocol"

/** The records by which a model shows that it heard the caller, or is made to answer. */
const notices = (event: SessionEvent) =>
  ("role" in event && event.role === "user") ||
  ["speech.started", "speech.stopped", "message.input", "assistant.turn.requested", "delegation.created"].includes(
    event.type
  )

/** Decides when a call with no person on the line has run its course. */
export const makeSettling = () => {
  const state = new SessionState()
  let sequence = 0
  let noticedCaller = false

  return {
    add(event: SessionEvent) {
      sequence = event.sequence
      noticedCaller ||= notices(event)
      state.add(event)
    },

    sequence: () => sequence,

    noticedCaller: () => noticedCaller,

    /** The session time since which nothing has been owed, pending or playing. It lies ahead while that is not so. */
    quietSinceMs: (): number =>
      state.floor.hasSpoken ? Math.max(state.pausedSinceMs(), state.idleSinceMs()) : Infinity
  }
}
