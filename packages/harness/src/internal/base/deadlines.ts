import { Effect, Fiber, Option } from "effect"

/**
 * Runs `effect`, waits at most `ms` for it, and says whether it finished. `Effect.timeout` waits for the interruption
 * too, so it cannot bound code that refuses to be interrupted; this leaves such code behind.
 */
export const awaitOrAbandon = Effect.fnUntraced(function* <A, E, R>(effect: Effect.Effect<A, E, R>, ms: number) {
  const fiber = yield* Effect.forkDetach(effect, { startImmediately: true })
  const exit = yield* Fiber.await(fiber).pipe(
    Effect.timeoutOption(ms),
    Effect.ensuring(Effect.sync(() => fiber.interruptUnsafe()))
  )
  return Option.getOrUndefined(exit)
})
