import type { SessionEvent } from "effect-duplex/protocol"
import { textBytesOf } from "#common/text"
import { type Entry, Stretch } from "./stretch.ts"

export const maxOriginalBytes = 32 * 1024 * 1024

/** About what a record takes in memory besides its text. */
const recordBytes = 128

/** The records that the store has only in a redacted form, as the session made them. The oldest are dropped first. */
export class Originals {
  readonly #records = new Map<number, SessionEvent>()
  readonly #isChanged: (sequence: number) => boolean
  #bytes = 0
  #droppedThrough = 0

  constructor(isChanged: (sequence: number) => boolean) {
    this.#isChanged = isChanged
  }

  /** Takes the batch that has just been stored. */
  add(batch: ReadonlyArray<Entry>): void {
    for (const entry of batch) if (!(entry instanceof Stretch) && this.#isChanged(entry.sequence)) this.keep(entry)
  }

  keep(record: SessionEvent): void {
    if (this.#records.has(record.sequence)) return
    this.#records.set(record.sequence, record)
    this.#bytes += recordBytes + textBytesOf(record)
    this.#makeRoom()
  }

  get(sequence: number): SessionEvent | undefined {
    return this.#records.get(sequence)
  }

  mayHaveDropped(sequence: number): boolean {
    return sequence <= this.#droppedThrough
  }

  #makeRoom(): void {
    for (const [sequence, oldest] of this.#records) {
      if (this.#bytes <= maxOriginalBytes) return
      this.#records.delete(sequence)
      this.#bytes -= recordBytes + textBytesOf(oldest)
      this.#droppedThrough = Math.max(this.#droppedThrough, sequence)
    }
  }
}
