import { Pcm } from "#audio/core"
import type { AudioChunk } from "effect-duplex/protocol"

/** Silence longer than this is a pause, and not part of the speech. */
const pauseMs = 400

/**
 * A continuous model sends silence too. This leaves that out while the host is using the output, and afterwards until
 * the speech that had to wait has been made up for.
 */
export class TrackEditor {
  #quietMs = Infinity
  #behindMs = 0
  #next: Pick<AudioChunk, "streamId" | "sequence" | "startSample"> | undefined
  #seen: AudioChunk | undefined

  /** Whether a chunk is silence that can be left out. */
  isSpare(chunk: AudioChunk, isOutputTaken: boolean, isSpeechWaiting: boolean): boolean {
    const ms = Pcm.durationMs(chunk.data.length, chunk)
    if (this.#seen?.streamId !== chunk.streamId) this.#seen = chunk
    this.#quietMs = Pcm.isAudible(chunk.data) ? 0 : this.#quietMs + ms
    if (this.#quietMs === 0) return false
    if (isOutputTaken) return !isSpeechWaiting || this.#quietMs > pauseMs
    if (this.#quietMs <= pauseMs || this.#behindMs < ms) return false
    this.#behindMs -= ms
    return true
  }

  /** The chunk, numbered so that its stream has no gap. `heldMs` is how much of it had to wait. */
  renumber(chunk: AudioChunk, heldMs: number): AudioChunk {
    const { streamId } = chunk
    const first = this.#seen?.streamId === streamId ? this.#seen : chunk
    const { sequence, startSample } = this.#next?.streamId === streamId ? this.#next : first
    const samples = chunk.data.length / (2 * chunk.channels)
    this.#behindMs += heldMs
    this.#next = { streamId, sequence: sequence + 1, startSample: startSample + samples }
    return { ...chunk, sequence, startSample }
  }
}
