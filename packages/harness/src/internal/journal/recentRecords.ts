import { textBytesOf } from "#common/text"
import { type Entry, Stretch } from "./stretch.ts"

/** Far more than the records of an ordinary window take. */
const maxTextBytes = 1024 * 1024

const textIn = (entry: Entry | undefined) => (entry instanceof Stretch ? 0 : textBytesOf(entry))

const samplesIn = (entry: Entry | undefined) =>
  entry instanceof Stretch && entry.samples !== undefined ? entry.byteLength : 0

/** The latest stored entries. Old ones lose their samples first, and are evicted later. */
export class Window {
  readonly #entries: Array<Entry> = []
  /** How many of the oldest no longer count as having their samples. */
  #bare = 0
  #sampleBytes = 0
  #textBytes = 0

  size(withPcm: boolean): number {
    return this.#entries.length - (withPcm ? this.#bare : 0)
  }

  /** `count` is from 1 to the size. */
  last(count: number): ReadonlyArray<Entry> {
    return this.#entries.slice(-count)
  }

  add(batch: ReadonlyArray<Entry>, maxEntries: number, maxSampleBytes: number): void {
    const entries = this.#entries
    for (const entry of batch) {
      entries.push(entry)
      this.#textBytes += textIn(entry)
      this.#sampleBytes += samplesIn(entry)
    }
    while (this.#sampleBytes > maxSampleBytes) this.#dropSamples()
    while (entries.length > maxEntries || this.#textBytes > maxTextBytes) {
      if (this.#bare === 0) this.#dropSamples()
      this.#textBytes -= textIn(entries.shift())
      this.#bare--
    }
  }

  #dropSamples(): void {
    const entry = this.#entries[this.#bare++]
    this.#sampleBytes -= samplesIn(entry)
    if (entry instanceof Stretch) entry.samples = undefined
  }
}
