import { Clock, Context, Effect, Exit, type Fiber, Scheduler } from "effect"

export interface Due {
  /** On the clock that all share. */
  readonly atMs: number
  readonly ring: () => void
}

/** The one timer that many alarms share. */
export class Timer {
  /** The latest first. */
  readonly #due: Array<Due> = []
  #sleeper: Fiber.Fiber<void> | undefined
  #wakesAtMs = Infinity
  #isRinging = false
  readonly #clock: Clock.Clock
  readonly #fork: (sleep: Effect.Effect<void>) => Fiber.Fiber<void>

  constructor(clock: Clock.Clock, context: Context.Context<never>) {
    this.#clock = clock
    this.#fork = Effect.runForkWith(Context.pick(Clock.Clock, Scheduler.Scheduler)(context))
  }

  add(afterMs: number, ring: () => void): Due {
    const due = { atMs: this.#now() + afterMs, ring }
    this.#due.splice(this.#countAfter(due.atMs), 0, due)
    if (due.atMs < this.#wakesAtMs) this.#sleep()
    return due
  }

  remove(due: Due): void {
    const at = this.#due.indexOf(due, this.#countAfter(due.atMs))
    if (at >= 0) this.#due.splice(at, 1)
    if (this.#due.length === 0) this.#sleep()
  }

  #now(): number {
    return Math.round(Number(this.#clock.monotonicTimeNanosUnsafe()) / 1e6)
  }

  #countAfter(atMs: number): number {
    let low = 0
    let high = this.#due.length
    while (low < high) {
      const middle = (low + high) >> 1
      if ((this.#due[middle] as Due).atMs > atMs) low = middle + 1
      else high = middle
    }
    return low
  }

  #sleep(): void {
    if (this.#isRinging) return
    this.#sleeper?.interruptUnsafe()
    const atMs = (this.#wakesAtMs = this.#due.at(-1)?.atMs ?? Infinity)
    this.#sleeper = atMs === Infinity ? undefined : this.#fork(Effect.sleep(Math.max(1, atMs - this.#now())))
    // A timer can fire a moment early, and sleeping again for that moment would double the cost.
    this.#sleeper?.addObserver((exit) => Exit.isSuccess(exit) && this.#ring(Math.max(atMs, this.#now())))
  }

  #ring(nowMs: number): void {
    this.#isRinging = true
    try {
      while ((this.#due.at(-1)?.atMs ?? Infinity) <= nowMs) this.#due.pop()?.ring()
    } finally {
      this.#isRinging = false
      this.#sleep()
    }
  }
}

/**
 * Those of a harness, by clock. They are not the process's, since on Cloudflare Workers a timer cannot serve another
 * request than its own.
 */
export const Timers = Context.Reference<WeakMap<Clock.Clock, Timer> | undefined>("effect-duplex/internal/Timers", {
  defaultValue: () => undefined
})

export const sharedTimer = Effect.gen(function* () {
  const [clock, timers] = [yield* Clock.Clock, yield* Timers]
  const timer = timers?.get(clock) ?? new Timer(clock, yield* Effect.context())
  timers?.set(clock, timer)
  return timer
})
