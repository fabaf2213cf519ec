import { ByteQueue } from "#audio/byteQueue"
import { Pcm } from "#audio/core"
import type { AudioFormat } from "effect-duplex/protocol"

/** After this much silence any vendor has found the end of the turn, or is waiting for words and not for time. */
const afterMs = 2000

const gatherMs = 100

/** Joins the frames of a caller's long silence, since each costs a write to the vendor. The first sound lets all go. */
export class GatheredSilence {
  #silentMs = 0
  readonly #held = new ByteQueue()

  /** Gives what to send now, which is `pcm` itself unless frames are being gathered. */
  push(pcm: Uint8Array, format: AudioFormat, isSpeaking: boolean): Uint8Array | undefined {
    this.#silentMs = isSpeaking || Pcm.isAudible(pcm) ? 0 : this.#silentMs + Pcm.durationMs(pcm.length, format)
    const isDue = this.#silentMs <= afterMs || Pcm.durationMs(this.#held.size + pcm.length, format) >= gatherMs
    if (isDue && this.#held.size === 0) return pcm
    this.#held.push(pcm)
    return isDue ? this.#held.take(this.#held.size) : undefined
  }
}
