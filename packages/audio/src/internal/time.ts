import { Clock, Effect, Schedule } from "effect"

/** Starts a monotonic clock. It reads in whole milliseconds, synchronously, and follows `TestClock`. */
export const stopwatch: Effect.Effect<() => number> = Clock.clockWith((clock) =>
  Effect.sync(() => {
    const start = Number(clock.monotonicTimeNanosUnsafe())
    return () => Math.round((Number(clock.monotonicTimeNanosUnsafe()) - start) / 1e6)
  })
)

/** Runs `tick` every `periodMs` until it answers false. Late ticks are made up for, so the count never drifts. */
export const metronome = Effect.fnUntraced(function* <E, R>(periodMs: number, tick: Effect.Effect<boolean, E, R>) {
  const now = yield* stopwatch
  for (let due = periodMs; ; due += periodMs) {
    yield* Effect.sleep(Math.max(0, due - now()))
    if (!(yield* tick)) return
  }
})

/** Asks every 50 ms until the answer is yes. */
export const until = <E>(done: Effect.Effect<boolean, E>) =>
  Effect.asVoid(Effect.repeat(done, { until: (yes) => yes, schedule: Schedule.spaced(50) }))
