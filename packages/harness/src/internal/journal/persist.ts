import { Cause, Effect } from "effect"
import { JournalError, StoreError } from "effect-duplex/protocol"
import { messageOf } from "#common/text"

export const failureOf = (cause: Cause.Cause<unknown>) => {
  const error = Cause.squash(cause)
  const code = error instanceof StoreError && error.reason._tag === "TakenOver" ? "taken_over" : "persistence_failed"
  return new JournalError({ code, message: `The log could not be written: ${messageOf(error)}`, cause: error })
}

export const notKeepingUp = (code: JournalError["code"], what: string) =>
  new JournalError({ code, message: `The store is not keeping up: ${what}` })

const [firstPauseMs, longestPauseMs] = [100, 2000]

/**
 * Tries a write until the store takes it, or refuses it for good. If the store has no room, `lighten` may take the
 * audio out of the write, and says whether it had any.
 */
export const persist = Effect.fnUntraced(function* (
  sessionId: string,
  first: StoreError,
  write: Effect.Effect<void, StoreError>,
  lighten: () => boolean
): Effect.fn.Return<void, StoreError> {
  let pauseMs = firstPauseMs
  for (let error: StoreError | undefined = first; error !== undefined;) {
    if (error.reason._tag !== "Unavailable") return yield* error
    if (error.outOfRoom !== true || !lighten()) {
      if (pauseMs === firstPauseMs) {
        const about = { sessionId, cause: error.message }
        yield* Effect.annotateLogs(Effect.logWarning("A call goes on while its records wait for the store"), about)
      }
      yield* Effect.sleep(pauseMs)
      pauseMs = Math.min(2 * pauseMs, longestPauseMs)
    }
    error = yield* Effect.match(write, { onSuccess: () => undefined, onFailure: (again) => again })
  }
})
