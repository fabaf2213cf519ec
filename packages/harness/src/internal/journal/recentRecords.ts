import { textBytesOf } from "#common/text"
import { AudioEntry, type Entry } from "./audioEntry.ts"

/** The numbers that stand for an audio entry. */
const width = 7
const [isOutput, isStereo, isAudible, isSynthetic] = [1, 2, 4, 8]

/** Far more than the records of an ordinary window take. */
const maxTextBytes = 1024 * 1024

const sizeOf = (base64: string | undefined) => ((base64?.length ?? 0) / 4) * 3

/**
 * A ring buffer of the latest stored entries. Old entries lose their PCM first, and are evicted later. Audio entries
 * are packed as numbers, because objects that live for about ten seconds cost the garbage collector most.
 */
export class Window {
  readonly #capacity: number
  /** For each slot its record or, if it is audio, the stream's id. */
  readonly #slots: Array<Exclude<Entry, AudioEntry> | string> = []
  #numbers = new Float64Array()
  readonly #pcm = new Map<number, string>()
  #pcmBytes = 0
  #textBytes = 0
  #count = 0
  /** The position of the oldest entry. */
  #from = 0
  /** From this position on, all audio has its PCM. */
  #pcmFrom = 0
  readonly #firstSequence: number

  constructor(capacity: number, firstSequence: number) {
    this.#capacity = capacity
    this.#firstSequence = firstSequence
  }

  size(withPcm: boolean): number {
    return this.#count - (withPcm ? this.#pcmFrom : this.#from)
  }

  /** `count` is at most the size. */
  last(count: number): ReadonlyArray<Entry> {
    return Array.from({ length: count }, (_, index) => this.#get(this.#count - count + index))
  }

  add(batch: ReadonlyArray<Entry>, maxPcmBytes: number): void {
    if (this.#capacity === 0) return
    for (const entry of batch) {
      if (this.#count - this.#from === this.#capacity) this.#dropOldest()
      const position = this.#count++
      const slot = position % this.#capacity
      this.#slots[slot] = entry instanceof AudioEntry ? this.#pack(entry, slot * width) : entry
      if (!(entry instanceof AudioEntry)) this.#textBytes += textBytesOf(entry)
      else if (maxPcmBytes === 0 && this.#pcmBytes === 0) this.#pcmFrom = this.#count
      else this.#keep(position, entry.pcm ?? "")
    }
    while (this.#textBytes > maxTextBytes) this.#dropOldest()
    while (this.#pcmBytes > maxPcmBytes || this.#pcmFrom < this.#from) {
      this.#pcmBytes -= sizeOf(this.#pcm.get(this.#pcmFrom))
      this.#pcm.delete(this.#pcmFrom++)
    }
  }

  #dropOldest(): void {
    const slot = this.#from++ % this.#capacity
    if (typeof this.#slots[slot] === "string") return
    this.#textBytes -= textBytesOf(this.#slots[slot])
    this.#slots[slot] = ""
  }

  #keep(position: number, pcm: string): void {
    this.#pcm.set(position, pcm)
    this.#pcmBytes += sizeOf(pcm)
  }

  #pack(entry: AudioEntry, at: number): string {
    if (at >= this.#numbers.length) {
      const grown = new Float64Array(Math.min(this.#capacity * width, Math.max(64 * width, 4 * at)))
      grown.set(this.#numbers)
      this.#numbers = grown
    }
    const numbers = this.#numbers
    numbers[at] = entry.recordedAtMs
    numbers[at + 1] = entry.sessionTimeMs
    numbers[at + 2] = entry.chunkSequence
    numbers[at + 3] = entry.sampleRate
    numbers[at + 4] = entry.startSample
    numbers[at + 5] = entry.byteLength
    numbers[at + 6] =
      (entry.type === "audio.output" ? isOutput : 0) |
      (entry.channels === 2 ? isStereo : 0) |
      (entry.audible ? isAudible : 0) |
      (entry.syntheticSilence ? isSynthetic : 0)
    return entry.streamId
  }

  #get(position: number): Entry {
    const slot = position % this.#capacity
    const held = this.#slots[slot] ?? ""
    if (typeof held !== "string") return held
    // As integers: read as they are, they would turn these fields of every entry into boxed floats.
    const number = (field: number) => Math.round(this.#numbers[slot * width + field] ?? 0)
    const has = (flag: number) => (number(6) & flag) !== 0
    return new AudioEntry(
      has(isOutput) ? "audio.output" : "audio.input",
      this.#firstSequence + position,
      this.#numbers[slot * width] ?? 0,
      number(1),
      {
        streamId: held,
        sequence: number(2),
        sampleRate: number(3),
        channels: has(isStereo) ? 2 : 1,
        startSample: number(4)
      },
      {
        byteLength: number(5),
        audible: has(isAudible),
        syntheticSilence: has(isSynthetic),
        pcm: this.#pcm.get(position)
      }
    )
  }
}
