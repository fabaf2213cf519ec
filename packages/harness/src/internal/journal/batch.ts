import type { Deferred } from "effect"
import type { JournalError } from "effect-duplex/protocol"
import type { Entry } from "./stretch.ts"

/** Work for the store. */
export class Batch {
  readonly entries: Array<Entry> = Array.of()
  audioBytes = 0
  textBytes = 0
  flushed: Deferred.Deferred<void, JournalError> | undefined = undefined
  /** When the oldest of it was asked for. */
  readonly sinceMs: number
  #waitedMs = 0
  #countedToMs: number

  constructor(sinceMs: number) {
    this.sinceMs = this.#countedToMs = sinceMs
  }

  /**
   * How long the batch has waited. This is called at least every `stepMs`, so a longer gap means that this process was
   * paused, and the excess is not counted.
   */
  waitedMs(nowMs: number, stepMs: number): number {
    this.#waitedMs += Math.min(nowMs - this.#countedToMs, stepMs)
    this.#countedToMs = nowMs
    return this.#waitedMs
  }
}
