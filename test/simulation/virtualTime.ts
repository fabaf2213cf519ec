import { Clock, Duration, Effect, Scheduler } from "effect"

/**
 * Runs an effect on a clock that moves only when no fiber can run, straight to the next timer. Unlike `TestClock`, that
 * needs no one to step it, and never leaves a fiber behind. `make` is given the time, and a timer for plain callbacks.
 */
export const runInVirtualTime = async (make) => {
  const tasks = new Set<() => void>()
  /** The latest first. */
  const timers = []
  let nowMs = 0

  const after = (ms, ring) => {
    const timer = { atMs: nowMs + ms, ring }
    timers.splice(timers.findLastIndex(({ atMs }) => atMs > timer.atMs) + 1, 0, timer)
    return () => void (timers.includes(timer) && timers.splice(timers.indexOf(timer), 1))
  }
  const scheduler = new Scheduler.MixedScheduler("async", (run) => {
    const task = () => run()
    tasks.add(task)
    return () => void tasks.delete(task)
  })
  const millis = () => 1_800_000_000_000 + Math.floor(nowMs)
  const nanos = () => BigInt(Math.round(nowMs * 1e6))
  const clock = {
    currentTimeMillisUnsafe: millis,
    currentTimeMillis: Effect.sync(millis),
    currentTimeNanosUnsafe: nanos,
    currentTimeNanos: Effect.sync(nanos),
    monotonicTimeNanosUnsafe: nanos,
    monotonicTimeNanos: Effect.sync(nanos),
    sleep(duration) {
      const ms = Duration.toMillis(duration)
      if (ms === Infinity) return Effect.never
      return ms <= 0 ? Effect.yieldNow : Effect.callback((resume) => Effect.sync(after(ms, () => resume(Effect.void))))
    }
  }

  const time = { after, now: () => nowMs, timers: () => timers.length }
  const fiber = Effect.runFork(Effect.provideService(make(time), Clock.Clock, clock), { scheduler })
  for (let spins = 0; fiber.pollUnsafe() === undefined;) {
    // Promises that are already settled go first.
    for (let hop = 0; hop < 4; hop++) await Promise.resolve()
    if (tasks.size > 0) {
      for (const task of tasks) {
        if (++spins > 200_000) throw new Error(`Fibers spin at ${nowMs} ms`)
        tasks.delete(task)
        task()
      }
    } else if (fiber.pollUnsafe() === undefined) {
      const timer = timers.pop()
      if (timer === undefined) throw new Error(`Every fiber waits for good at ${nowMs} ms`)
      if (timer.atMs > nowMs) spins = 0
      nowMs = timer.atMs
      timer.ring()
    }
  }
  return Effect.runPromise(fiber.pollUnsafe())
}

/** Seeded choices for plain code. */
export const dice = (seed) => {
  let state = seed
  const next = () => {
    state = (state + 0x9e3779b9) | 0
    const mixed = Math.imul(state ^ (state >>> 16), 0x21f0aaad)
    const again = Math.imul(mixed ^ (mixed >>> 15), 0x735a2d97)
    return ((again ^ (again >>> 15)) >>> 0) / 2 ** 32
  }
  const between = (least, most) => least + Math.floor(next() * (most - least + 1))
  const pick = (items) => items[between(0, items.length - 1)]
  return {
    between,
    pick,
    chance: (share) => next() < share,
    /** A key of `weights`. */
    weighted: (weights) => pick(Object.entries(weights).flatMap(([name, weight]) => Array(weight).fill(name)))
  }
}
