import type { AudioChunk, LogFormat, SessionEvent } from "effect-duplex/protocol"
import type { InputPiece } from "../state/caller.ts"

type AudioType = "audio.input" | "audio.output"

/**
 * An audio record as the journal holds it: one flat object, since there are a hundred a second. The
 * nested event is made only for whoever asks.
 */
export class AudioEntry implements InputPiece {
  readonly type: AudioType
  readonly sequence: number
  readonly recordedAtMs: number
  readonly sessionTimeMs: number
  readonly streamId: string
  readonly chunkSequence: number
  readonly sampleRate: number
  readonly channels: 1 | 2
  readonly startSample: number
  readonly byteLength: number
  readonly audible: boolean
  readonly syntheticSilence: boolean
  /** The samples as base64: a copy that no one can change, in the form that stores take. */
  readonly pcm: string | undefined

  constructor(
    type: AudioType,
    sequence: number,
    recordedAtMs: number,
    sessionTimeMs: number,
    chunk: Omit<AudioChunk, "data" | "encoding">,
    sound: Pick<AudioEntry, "byteLength" | "audible" | "syntheticSilence" | "pcm">
  ) {
    this.type = type
    this.sequence = sequence
    this.recordedAtMs = recordedAtMs
    this.sessionTimeMs = sessionTimeMs
    this.streamId = chunk.streamId
    this.chunkSequence = chunk.sequence
    this.sampleRate = chunk.sampleRate
    this.channels = chunk.channels
    this.startSample = chunk.startSample
    this.byteLength = sound.byteLength
    this.audible = sound.audible
    this.syntheticSilence = sound.syntheticSilence
    this.pcm = sound.pcm
  }

  /** The record, with `data` as its samples. */
  toEvent<Data>(sessionId: string, data: Data | undefined) {
    const { audible, byteLength, channels, chunkSequence: sequence, sampleRate, startSample, streamId } = this
    const encoding = "pcm_s16le" as const
    const event = {
      id: `${sessionId}:${this.sequence}`,
      sessionId,
      sequence: this.sequence,
      recordedAtMs: this.recordedAtMs,
      sessionTimeMs: this.sessionTimeMs,
      type: this.type,
      chunk:
        data === undefined
          ? { streamId, sequence, encoding, sampleRate, channels, startSample, byteLength, audible }
          : { streamId, sequence, encoding, sampleRate, channels, startSample, byteLength, audible, data }
    }
    return this.syntheticSilence ? { ...event, type: "audio.input" as const, syntheticSilence: true } : event
  }
}

/** Apart from audio, a record and its stored form are the same. */
export type Entry = AudioEntry | (Exclude<SessionEvent, { type: AudioType }> & LogFormat.StoredEvent)
