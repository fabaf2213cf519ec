import { Effect, Exit, Fiber } from "effect"

/**
 * A timer for deadlines that keep moving. `ringBy` does nothing if an earlier ring is already set, so a ring may come
 * early: the callback must check what is due, and call `ringBy` again for the rest.
 */
export class Alarm {
  #ringsAt = Infinity
  #sleeper: Fiber.Fiber<void> | undefined
  readonly #now: () => number
  readonly #ring: (now: number) => void
  readonly #fork: (sleep: Effect.Effect<void>) => Fiber.Fiber<void>

  /** An alarm that is silenced when the scope closes. */
  static readonly make = Effect.fnUntraced(function* (now: () => number, ring: (now: number) => void) {
    const alarm = new Alarm(now, ring, Effect.runForkWith(yield* Effect.context()))
    yield* Effect.addFinalizer(() => {
      alarm.#ringsAt = -Infinity
      return alarm.#sleeper === undefined ? Effect.void : Fiber.interrupt(alarm.#sleeper)
    })
    return alarm
  })

  private constructor(
    now: () => number,
    ring: (now: number) => void,
    fork: (sleep: Effect.Effect<void>) => Fiber.Fiber<void>
  ) {
    this.#now = now
    this.#ring = ring
    this.#fork = fork
  }

  /** Sees to it that there is a ring no later than `at`, and never inside this call. */
  ringBy(at: number): void {
    if (at >= this.#ringsAt) return
    this.#ringsAt = at
    this.#sleeper?.interruptUnsafe()
    this.#sleeper = this.#fork(Effect.sleep(Math.max(1, Math.ceil(at - this.#now()))))
    this.#sleeper.addObserver((exit) => {
      if (Exit.isFailure(exit) || this.#ringsAt !== at) return
      this.#sleeper = undefined
      this.#ringsAt = Infinity
      // A timer can fire a moment early, and sleeping again for that moment would double the cost.
      this.#ring(Math.max(at, this.#now()))
    })
  }
}
