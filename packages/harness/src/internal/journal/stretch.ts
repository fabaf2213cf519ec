import type { AudioChunk, LogFormat, SessionEvent } from "effect-duplex/protocol"
import { fromStored, storedChunk } from "#protocol/samples"
import type { InputPiece } from "../state/caller.ts"

export type AudioType = "audio.input" | "audio.output"

/** What all the frames of a stretch have in common, besides their stream. */
export interface Sound {
  readonly audible: boolean
  readonly syntheticSilence: boolean
  /** Whether there is no room to keep them. */
  readonly isLost: boolean
}

/** An audio record as the journal holds it. It is numbered at its first frame, and grows until its track closes it. */
export class Stretch implements InputPiece {
  readonly type: AudioType
  readonly sequence: number
  readonly recordedAtMs: number
  readonly sessionTimeMs: number
  readonly streamId: string
  readonly chunkSequence: number
  readonly sampleRate: number
  readonly channels: 1 | 2
  readonly startSample: number
  readonly law: AudioChunk["law"]
  readonly audible: boolean
  readonly syntheticSilence: boolean
  isLost: boolean
  byteLength = 0
  spanMs = 0
  /** Its samples in the form that they came in, from its write on and for as long as they are kept. */
  samples: Uint8Array | undefined = undefined

  constructor(
    type: AudioType,
    at: Pick<Stretch, "sequence" | "chunkSequence" | "recordedAtMs" | "sessionTimeMs">,
    first: AudioChunk,
    sound: Sound
  ) {
    this.type = type
    this.sequence = at.sequence
    this.recordedAtMs = at.recordedAtMs
    this.sessionTimeMs = at.sessionTimeMs
    this.streamId = first.streamId
    this.chunkSequence = at.chunkSequence
    this.sampleRate = first.sampleRate
    this.channels = first.channels
    this.startSample = first.startSample
    this.law = first.law
    this.audible = sound.audible
    this.syntheticSilence = sound.syntheticSilence
    this.isLost = sound.isLost
  }

  toStored(sessionId: string, withSamples: boolean): LogFormat.StoredEvent {
    const chunk = this.#chunk(withSamples)
    const whole = withSamples && this.samples !== undefined ? storedChunk(chunk, this.samples) : chunk
    return this.#record(sessionId, whole) as LogFormat.StoredEvent
  }

  toEvent(sessionId: string, withPcm: boolean): SessionEvent {
    const chunk = this.#chunk(true)
    if (withPcm && this.samples !== undefined) chunk.data = fromStored(this, new Uint8Array(this.samples))
    return this.#record(sessionId, chunk) as SessionEvent
  }

  #chunk(tellsOfLoss: boolean): Record<string, unknown> {
    const { audible, byteLength, channels, sampleRate, startSample } = this
    const chunk: Record<string, unknown> = {
      streamId: this.streamId,
      sequence: this.chunkSequence,
      encoding: "pcm_s16le",
      sampleRate,
      channels,
      startSample,
      byteLength,
      audible
    }
    if (this.law !== undefined) chunk.law = this.law
    if (this.isLost && tellsOfLoss) chunk.lost = "not_stored"
    return chunk
  }

  #record(sessionId: string, chunk: object): object {
    const { recordedAtMs, sequence, sessionTimeMs, type } = this
    const id = `${sessionId}:${sequence}`
    const record: Record<string, unknown> = { id, sessionId, sequence, recordedAtMs, sessionTimeMs, type, chunk }
    if (type === "audio.input" && this.spanMs > 0) record.spanMs = this.spanMs
    if (this.syntheticSilence) record.syntheticSilence = true
    return record
  }
}

/** Apart from audio, a record and its stored form are the same. */
export type Entry = Stretch | (Exclude<SessionEvent, { type: AudioType }> & LogFormat.StoredEvent)
