import { Schema } from "effect"
import { Chunker } from "#audio/core"
import { decodeG711, g711Rate, isLaw } from "#common/g711"
import { AudioFormat, type SessionError } from "effect-duplex/protocol"
import type { AudioInput } from "../../model/session.ts"
import { invalid, overLimit } from "#protocol/checks"
import { type ProviderFeed, silenceStream } from "./providerFeed.ts"
import type { Journal } from "../journal/Journal.ts"
import type { Bounds } from "../base/limits.ts"

const isFormat = Schema.is(AudioFormat)

/** The caller's audio: checked, and logged as it came. */
export class CallerAudio {
  /** Until this session time, the caller's audio is replaced by silence, in the log too. */
  mutedUntilMs = 0
  #current: Chunker | undefined
  readonly #streams = new Map<string, Chunker>()
  readonly #journal: Journal["Service"]
  readonly #feed: ProviderFeed
  readonly #bounds: Bounds

  constructor(journal: Journal["Service"], feed: ProviderFeed, bounds: Bounds) {
    this.#journal = journal
    this.#feed = feed
    this.#bounds = bounds
    for (const [id, at] of journal.state.floor.caller.streams()) this.#streams.set(id, new Chunker(id, at, at))
  }

  /** Takes the audio whole, or refuses it whole. */
  send(input: AudioInput): SessionError | undefined {
    const streamId = input.streamId ?? "microphone"
    const stream =
      this.#current?.streamId === streamId
        ? this.#current
        : (this.#streams.get(streamId) ?? this.#open(streamId, input))
    if (!(stream instanceof Chunker)) return stream
    const problem = this.#problemWith(input, stream)
    if (problem !== undefined) return problem
    if (stream !== this.#current) this.#streams.set(streamId, (this.#current = stream))
    const isMuted = this.mutedUntilMs > 0 && this.mutedUntilMs > this.#journal.now()
    const law = input.encoding === "pcm_s16le" ? undefined : input.encoding
    const pcm = law === undefined ? input.data : decodeG711(law, input.data)
    const chunk = stream.push(isMuted ? new Uint8Array(pcm.length) : pcm, input.startSample, law)
    if (chunk === undefined) return undefined
    const codes = law !== undefined && chunk.data === pcm ? input.data : undefined
    this.#journal.recordAudio("audio.input", chunk, codes)
    this.#feed.push(chunk, codes)
    return undefined
  }

  #open(streamId: string, input: AudioInput): Chunker | SessionError {
    const { channels = 1, sampleRate = isLaw(input.encoding) ? g711Rate : 24_000 } = input
    const format = { sampleRate, channels }
    if (!isFormat(format)) {
      return invalid(
        `Audio must be mono or stereo at 8000 to 96000 Hz, and is ${channels} channels at ${sampleRate} Hz`
      )
    }
    if (
      typeof streamId !== "string" ||
      streamId === "" ||
      streamId.length > 256 ||
      streamId.startsWith(silenceStream)
    ) {
      return invalid(`A stream id has 1 to 256 characters, and does not start with "${silenceStream}"`)
    }
    if (this.#streams.size >= this.#bounds.maxInputStreams) {
      return overLimit("Too many input streams", "maxInputStreams", this.#streams.size)
    }
    return new Chunker(streamId, format)
  }

  #problemWith(input: AudioInput, format: Chunker): SessionError | undefined {
    const { data, encoding = "pcm_s16le", startSample } = input
    if (!(data instanceof Uint8Array) || (encoding !== "pcm_s16le" && !isLaw(encoding))) {
      return invalid("Audio must be a Uint8Array of 16-bit little-endian PCM (pcm_s16le), or of G.711 (mulaw or alaw)")
    }
    if (
      (input.sampleRate ?? format.sampleRate) !== format.sampleRate ||
      (input.channels ?? format.channels) !== format.channels
    ) {
      return invalid(
        `This stream began as ${format.channels} channels at ${format.sampleRate} Hz: give audio in another format a new streamId`
      )
    }
    if (startSample !== undefined && !(Number.isSafeInteger(startSample) && startSample >= format.nextSample)) {
      return invalid(`startSample must be a whole number from ${format.nextSample}, where this stream has got to`)
    }
    if (data.length > this.#bounds.maxAudioChunkBytes) {
      return overLimit(`${data.length} bytes of audio at once`, "maxAudioChunkBytes", this.#bounds.maxAudioChunkBytes)
    }
    const pcmBytes = encoding === "pcm_s16le" ? data.length : 2 * data.length
    return this.#feed.waitingAfter(pcmBytes, format) > this.#bounds.maxHeldAudioBytes
      ? overLimit("Too much audio is waiting for the provider", "maxHeldAudioBytes", this.#bounds.maxHeldAudioBytes)
      : undefined
  }
}
