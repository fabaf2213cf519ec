import { Pages } from "#common/pages"
import type { AudioChunk, AudioFormat } from "effect-duplex/protocol"
import { storedLength, toStored } from "#protocol/samples"
import type { Stretch } from "./stretch.ts"

/** A stretch holds at most a second. */
export const maxStretchBytes = ({ channels, sampleRate }: AudioFormat): number => 2 * channels * sampleRate

/** One side's audio on its way to the log. */
export class Track {
  open: Stretch | undefined = undefined
  /** The latest stretch's stream, and how many records that has had. */
  #streamId: string | undefined = undefined
  #records = 0
  readonly #pages = new Pages()
  /** The stretches whose samples are in the pages, one after another. */
  readonly #buffered: Array<Stretch> = []

  /** The open stretch, if the chunk goes on from it and fits in it. */
  continuedBy(chunk: AudioChunk, audible: boolean, isLost: boolean): Stretch | undefined {
    const { open } = this
    return open !== undefined &&
      open.audible === audible &&
      open.isLost === isLost &&
      open.streamId === chunk.streamId &&
      open.law === chunk.law &&
      open.sampleRate === chunk.sampleRate &&
      open.channels === chunk.channels &&
      open.startSample + open.byteLength / (2 * open.channels) === chunk.startSample &&
      open.byteLength + chunk.data.length <= maxStretchBytes(open)
      ? open
      : undefined
  }

  /** The number within its stream of a stretch that begins with the chunk. */
  numberFor(chunk: AudioChunk): number {
    return chunk.streamId === this.#streamId ? this.#records : chunk.sequence
  }

  begin(stretch: Stretch): void {
    if (!stretch.isLost) this.#buffered.push(stretch)
    this.open = stretch
    this.#streamId = stretch.streamId
    this.#records = stretch.chunkSequence + 1
  }

  add(open: Stretch, pcm: Uint8Array, codes: Uint8Array | undefined, atMs: number): void {
    open.byteLength += pcm.length
    open.spanMs = atMs - open.sessionTimeMs
    if (!open.isLost) this.#pages.add(codes ?? toStored(open, pcm))
  }

  close(): void {
    this.open = undefined
  }

  /** Closes the open stretch, and gives each stretch its samples. */
  empty(): void {
    const pages = this.#pages
    for (let stretch, end = pages.end; (stretch = this.#buffered.pop()); end -= storedLength(stretch)) {
      stretch.samples = pages.slice(end - storedLength(stretch), end)
    }
    pages.dropBefore(Infinity)
    this.open = undefined
  }
}
