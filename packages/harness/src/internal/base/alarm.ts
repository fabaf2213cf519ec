import { Effect } from "effect"
import { type Due, sharedTimer, type Timer } from "./timer.ts"

/**
 * A timer for deadlines that keep moving. `ringBy` does nothing if an earlier ring is already set, so a ring may come
 * early: the callback must check what is due, and call `ringBy` again for the rest.
 */
export class Alarm {
  #ringsAt = Infinity
  #due: Due | undefined = undefined
  readonly #now: () => number
  readonly #ring: (now: number) => void
  readonly #timer: Timer

  /** An alarm that is silenced when the scope closes. */
  static readonly make = Effect.fnUntraced(function* (now: () => number, ring: (now: number) => void) {
    const timer = yield* sharedTimer
    const alarm = new Alarm(now, ring, timer)
    yield* Effect.addFinalizer(() =>
      Effect.sync(() => {
        alarm.#ringsAt = -Infinity
        if (alarm.#due !== undefined) timer.remove(alarm.#due)
      })
    )
    return alarm
  })

  private constructor(now: () => number, ring: (now: number) => void, timer: Timer) {
    this.#now = now
    this.#ring = ring
    this.#timer = timer
  }

  /** Sees to it that there is a ring no later than `at`, and never inside this call. */
  ringBy(at: number): void {
    if (at >= this.#ringsAt) return
    const earlier = this.#due
    this.#ringsAt = at
    this.#due = this.#timer.add(Math.max(1, Math.ceil(at - this.#now())), () => {
      this.#due = undefined
      this.#ringsAt = Infinity
      this.#ring(Math.max(at, this.#now()))
    })
    if (earlier !== undefined) this.#timer.remove(earlier)
  }
}
