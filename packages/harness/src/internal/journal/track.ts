import { allocate } from "#common/bytes"
import { encodeG711 } from "#common/g711"
import type { AudioChunk, AudioFormat } from "effect-duplex/protocol"
import type { Stretch } from "./stretch.ts"

/** A stretch holds at most a second. */
export const maxStretchBytes = ({ channels, sampleRate }: AudioFormat): number => 2 * channels * sampleRate

/** By size, the buffers that no stretch is using. The agent's side needs one for only a small part of a call. */
const spare = new Map<number, Array<Uint8Array>>()
const maxSpare = 32
const none = new Uint8Array()

/** One side's audio on its way to the log. A frame is copied into the open stretch, and nothing else is kept of it. */
export class Track {
  open: Stretch | undefined = undefined
  /** The latest stretch's stream, and how many records that has had. */
  #streamId: string | undefined = undefined
  #records = 0
  #buffer: Uint8Array = none
  #used = 0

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
    this.close()
    this.open = stretch
    this.#streamId = stretch.streamId
    this.#records = stretch.chunkSequence + 1
    const size = maxStretchBytes(stretch) / (stretch.law === undefined ? 1 : 2)
    this.#buffer = spare.get(size)?.pop() ?? new Uint8Array(size)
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
    const { open } = this
    if (open === undefined) return
    if (!open.isLost) (open.samples = allocate(this.#used)).set(this.#buffer.subarray(0, this.#used))
    const kept = spare.get(this.#buffer.length) ?? []
    if (kept.length < maxSpare && spare.size < maxSpare) {
      kept.push(this.#buffer)
      spare.set(this.#buffer.length, kept)
    }
    this.open = undefined
    this.#buffer = none
    this.#used = 0
  }
}
