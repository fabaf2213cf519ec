import { allocate } from "#common/bytes"
import { encodeG711 } from "#common/g711"
import type { AudioChunk, AudioFormat } from "effect-duplex/protocol"
import { storedLength } from "#protocol/samples"
import type { Stretch } from "./stretch.ts"

/** A stretch holds at most a second. */
export const maxStretchBytes = ({ channels, sampleRate }: AudioFormat): number => 2 * channels * sampleRate

/** How many seconds wait in a track's buffer. A vendor sends the agent's speech several times faster than it plays. */
const bufferSeconds = { "audio.input": 2, "audio.output": 5 }

/** By size, the buffers that no track is using. The agent's side needs one for only a small part of a call. */
const spare = new Map<number, Array<Uint8Array>>()
const maxSpare = 32
const none = new Uint8Array()

/**
 * One side's audio on its way to the log. It waits for its write in a buffer that is used again: memory of a stretch's own
 * would live long enough to need full garbage collections.
 */
export class Track {
  open: Stretch | undefined = undefined
  /** The latest stretch's stream, and how many records that has had. */
  #streamId: string | undefined = undefined
  #records = 0
  #buffer: Uint8Array = none
  #used = 0
  /** The stretches whose samples are in the buffer, one after another. */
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
    const secondBytes = storedLength({ law: stretch.law, byteLength: maxStretchBytes(stretch) })
    if (this.#used + secondBytes > this.#buffer.length) {
      this.empty()
      const size = secondBytes * bufferSeconds[stretch.type]
      this.#buffer = spare.get(size)?.pop() ?? new Uint8Array(size)
    }
    if (!stretch.isLost) this.#buffered.push(stretch)
    this.open = stretch
    this.#streamId = stretch.streamId
    this.#records = stretch.chunkSequence + 1
  }

  add(open: Stretch, pcm: Uint8Array, codes: Uint8Array | undefined, atMs: number): void {
    open.byteLength += pcm.length
    open.spanMs = atMs - open.sessionTimeMs
    if (open.isLost) return
    if (open.law === undefined || codes !== undefined) this.#buffer.set(codes ?? pcm, this.#used)
    else encodeG711(open.law, pcm, this.#buffer, this.#used)
    this.#used += open.law === undefined ? pcm.length : pcm.length / 2
  }

  close(): void {
    this.open = undefined
  }

  /** Closes the open stretch, and gives each stretch its samples. */
  empty(): void {
    const buffer = this.#buffer
    for (let stretch; (stretch = this.#buffered.pop());) {
      const end = this.#used
      this.#used -= storedLength(stretch)
      ;(stretch.samples = allocate(end - this.#used)).set(buffer.subarray(this.#used, end))
    }
    const kept = spare.get(buffer.length) ?? []
    if (buffer !== none && kept.length < maxSpare && spare.size < maxSpare) {
      kept.push(buffer)
      spare.set(buffer.length, kept)
    }
    this.open = undefined
    this.#buffer = none
  }
}
