import { Effect } from "effect"
import { Alarm } from "../base/alarm.ts"

interface Watcher {
  readonly dueAtMs: () => number
  readonly wake: () => void
}

/** Those who wait for a state. They are woken by a change, or by the one alarm that they share. */
export class Watchers {
  readonly #waiting = new Set<Watcher>()
  readonly #now: () => number
  readonly #alarm: Alarm

  static readonly make = Effect.fnUntraced(function* (now: () => number) {
    const watchers: Watchers = new Watchers(now, yield* Alarm.make(now, (atMs) => watchers.check(atMs)))
    return watchers
  })

  private constructor(now: () => number, alarm: Alarm) {
    this.#now = now
    this.#alarm = alarm
  }

  check(nowMs: number): void {
    for (const watcher of this.#waiting) {
      const dueAtMs = watcher.dueAtMs()
      if (dueAtMs > nowMs) this.#alarm.ringBy(dueAtMs)
      else if (this.#waiting.delete(watcher)) watcher.wake()
    }
  }

  /** Never calls `wake` inside this call. The result calls it off. */
  onceDue(dueAtMs: () => number, wake: () => void): () => void {
    const watcher = { dueAtMs, wake }
    this.#waiting.add(watcher)
    this.#alarm.ringBy(dueAtMs())
    return () => void this.#waiting.delete(watcher)
  }

  waitUntil(dueAtMs: () => number): Effect.Effect<void> {
    const woken = Effect.callback<void>((resume) => Effect.sync(this.onceDue(dueAtMs, () => resume(Effect.yieldNow))))
    // A provider often makes several records at once. The yield lets it finish, and then the state is read again.
    const wait: Effect.Effect<void> = Effect.suspend(() =>
      dueAtMs() <= this.#now() ? Effect.void : Effect.andThen(woken, wait)
    )
    return wait
  }
}
