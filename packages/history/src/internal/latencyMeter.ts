import type { SessionEvent } from "effect-duplex/protocol"
import type { Playout } from "./playout.ts"

/** A shorter break in the agent's sound is a late packet or a breath, and what follows it is no new answer. */
const minPauseMs = 200

/** Measures from the caller's last audible audio to the agent's first. */
export class LatencyMeter {
  #lastSoundAtMs: number | undefined
  #waitingSinceMs: number | undefined
  #vendorDetectsSpeech = false
  #agentSpoke = false
  #answersFromMs = 0
  readonly #playout: Playout

  constructor(playout: Playout) {
    this.#playout = playout
  }

  add(event: SessionEvent): void {
    if (event.type === "speech.started") {
      this.#vendorDetectsSpeech = true
      this.#waitingSinceMs = undefined
    } else if (event.type === "speech.stopped") {
      // The vendor says so only after a silence, which the caller has spent waiting too.
      this.#waitingSinceMs = this.#lastSoundAtMs ?? event.sessionTimeMs
      this.#lastSoundAtMs = undefined
    }
  }

  callerSounded(atMs: number): void {
    this.#lastSoundAtMs = atMs
    if (this.#vendorDetectsSpeech) return
    const quietFromMs = this.#playout.speechEndsAtMs()
    if (quietFromMs > atMs) return
    this.#waitingSinceMs = atMs
    if (this.#agentSpoke) this.#answersFromMs = quietFromMs + minPauseMs
  }

  /** Gives the latency, if this sound begins an answer. */
  agentSounded(atMs: number): number | undefined {
    const since = this.#waitingSinceMs
    this.#waitingSinceMs = undefined
    this.#agentSpoke = true
    return since === undefined || atMs < this.#answersFromMs ? undefined : atMs - since
  }
}
