import { Deferred, Effect, Fiber } from "effect"
import type { Session } from "effect-duplex"
import { Line } from "../../Line.ts"

/**
 * Waits for a hook that runs before the caller is put on. One that speaks or uses the line needs the caller, so it goes
 * on in the background from there. The result waits for the rest of it.
 */
export const untilCallerIsNeeded = Effect.fnUntraced(function* <E>(
  hook: Effect.Effect<unknown, E>,
  session: Session.Session
) {
  const { floor, journal } = session["~parts"]
  const line = yield* Line
  const used = Deferred.makeUnsafe<void>()
  const using = <A, E2, R>(effect: Effect.Effect<A, E2, R>) => Effect.andThen(Deferred.succeed(used, undefined), effect)
  const watched = Effect.provideService(hook, Line, {
    call: line.call,
    collectKeys: (options) => using(line.collectKeys(options)),
    sendKeys: (keys) => using(line.sendKeys(keys)),
    transfer: (to, options) => using(line.transfer(to, options))
  })
  const running = yield* Effect.forkScoped(watched, { startImmediately: true })
  const speaks = journal.waitUntil(() => (floor.speaker.isBusy() ? 0 : Infinity))
  yield* Effect.raceAllFirst([Fiber.join(running), Deferred.await(used), speaks])
  return Fiber.join(running)
})
