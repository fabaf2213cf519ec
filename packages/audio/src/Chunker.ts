import { Bytes } from "effect"
import type { AudioChunk, AudioFormat } from "effect-duplex/protocol"

/** Turns the bytes of one stream, cut anywhere, into numbered chunks of whole samples. */
export class Chunker implements AudioFormat {
  readonly streamId: string
  readonly sampleRate: number
  readonly channels: 1 | 2
  #sequence: number
  #nextSample: number
  #carried: Uint8Array | undefined

  /** `from` continues a stream that has chunks already. */
  constructor(
    streamId: string,
    format: AudioFormat,
    from?: { readonly sequence: number; readonly startSample: number }
  ) {
    this.#sequence = from?.sequence ?? 0
    this.#nextSample = from?.startSample ?? 0
    this.streamId = streamId
    this.sampleRate = format.sampleRate
    this.channels = format.channels
  }

  /** Where the next chunk will start. */
  get nextSample(): number {
    return this.#nextSample
  }

  /**
   * The next chunk, if there is a whole sample yet; a part of one is kept for the next call. The chunk may share
   * memory with `bytes`. A later `startSample` leaves a gap in the stream. `law` is the G.711 that it was decoded from.
   */
  push(bytes: Uint8Array, startSample = this.#nextSample, law?: AudioChunk["law"]): AudioChunk | undefined {
    const { channels, sampleRate, streamId } = this
    const joined = this.#carried === undefined ? bytes : Bytes.concat([this.#carried, bytes])
    const whole = joined.length - (joined.length % (channels * 2))
    this.#carried = whole === joined.length ? undefined : new Uint8Array(joined.subarray(whole))
    this.#nextSample = startSample + whole / (channels * 2)
    if (whole === 0) return undefined
    const data = whole === joined.length ? joined : joined.subarray(0, whole)
    const sequence = this.#sequence++
    const encoding = "pcm_s16le"
    return law === undefined
      ? { streamId, sequence, encoding, sampleRate, channels, startSample, data }
      : { streamId, sequence, encoding, sampleRate, channels, startSample, data, law }
  }
}
