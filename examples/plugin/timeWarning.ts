import { Effect } from "effect"
import { Plugin } from "effect-duplex"

/** Has the agent say, once, that the call's time is nearly up. It waits for a pause, and holds across a resume. */
export const timeWarning = (afterMs: number) =>
  Plugin.make("time warning", {
    // The call is worth more than the warning, and the warning touches nothing but the call.
    onFailure: "skip",
    sideEffects: false,
    attach(session, { fork }) {
      const { record, state, waitUntil } = session.control
      if (state.recorded("time warning") !== undefined) return
      fork(
        Effect.gen(function* () {
          yield* waitUntil(({ pausedSinceMs }) => Math.max(afterMs, pausedSinceMs + 1000))
          record({ type: "plugin.recorded", name: "time warning", data: { afterMs } })
          yield* session.requestTurn({ guidance: "Say that the call must end soon." })
        })
      )
    }
  })
