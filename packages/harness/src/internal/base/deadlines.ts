import { Effect, type Exit, Fiber } from "effect"

/** A timeout is counted in this many parts, and a pause of the whole process uses up only one of them. */
export const timeoutParts = 4

/** Sleeps for `ms` in several parts, so that a pause of this process does not use up a whole timeout. */
export const runningFor = (ms: number): Effect.Effect<void> =>
  Effect.replicateEffect(Effect.sleep(ms / timeoutParts), timeoutParts, { discard: true })

/**
 * Runs `effect`, waits at most `ms` for it, and says whether it finished. `Effect.timeout` waits for the interruption
 * too, so it cannot bound code that refuses to be interrupted; this leaves such code behind.
 */
export const awaitOrAbandon = Effect.fnUntraced(function* <A, E, R>(
  effect: Effect.Effect<A, E, R>,
  ms: number
): Effect.fn.Return<Exit.Exit<A, E> | undefined, never, R> {
  const fiber = yield* Effect.forkDetach(effect, { startImmediately: true })
  return yield* Effect.raceFirst(Fiber.await(fiber), Effect.as(runningFor(ms), undefined)).pipe(
    Effect.ensuring(Effect.sync(() => fiber.interruptUnsafe()))
  )
})
