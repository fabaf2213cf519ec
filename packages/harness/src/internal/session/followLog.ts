import { Effect, Schedule, Stream } from "effect"
import { StoreError, type SessionEvent } from "effect-duplex/protocol"
import type { Session } from "../../Session.ts"

/** About six seconds in all. */
const retries = { schedule: Schedule.exponential(100), times: 6 }

/**
 * Gives each record but audio to `onEvent`, once, for something that must not miss any. A read that fails is tried
 * again from where it got to, and this fails only if the store stays away.
 */
export const followLog = <E, R>(
  session: Session,
  afterSequence: number,
  onEvent: (event: SessionEvent) => Effect.Effect<unknown, E, R>
) => {
  let cursor = afterSequence
  const read = Effect.suspend(() =>
    Stream.runForEach(session.events({ afterSequence: cursor, audio: false }), (event) => {
      cursor = event.sequence
      return onEvent(event)
    })
  )
  const follow: typeof read = Effect.suspend(() => {
    const from = cursor
    // A read that got somewhere starts the count of tries afresh.
    const once = Effect.catch(Effect.as(read, false), (error) =>
      error instanceof StoreError && cursor > from ? Effect.succeed(true) : Effect.fail(error)
    )
    const patiently = Effect.retry(once, { ...retries, while: (error) => error instanceof StoreError })
    return Effect.flatMap(patiently, (goesOn) => (goesOn ? follow : Effect.void))
  })
  return follow
}
