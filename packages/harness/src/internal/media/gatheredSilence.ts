import { ByteQueue } from "#audio/byteQueue"
import { Pcm } from "#audio/core"
import type { AudioFormat } from "effect-duplex/protocol"
import type { Caller } from "../state/caller.ts"

/**
 * After this much silence any vendor has found the end of the turn, or is waiting for words and not for time. Less
 * will do once it has said that the speech is over.
 */
const afterMs = { untold: 2000, told: 1000 }

const gatherMs = 200

/** Joins the frames of a caller's long silence, since each costs a write to the vendor. The first sound lets all go. */
export class GatheredSilence {
  #silentMs = 0
  /** When speech had last been said to be over, as of the latest sound. */
  #spokeAtMs = 0
  readonly #held = new ByteQueue()

  /** Gives what to send now, which is `pcm` itself unless frames are being gathered. */
  push(pcm: Uint8Array, format: AudioFormat, caller: Caller): Uint8Array | undefined {
    if (Pcm.isAudible(pcm)) [this.#silentMs, this.#spokeAtMs] = [0, caller.spokeAtMs]
    else this.#silentMs += Pcm.durationMs(pcm.length, format)
    const isOver =
      !caller.isSpeaking && this.#silentMs > afterMs[caller.spokeAtMs > this.#spokeAtMs ? "told" : "untold"]
    const isDue = !isOver || Pcm.durationMs(this.#held.size + pcm.length, format) >= gatherMs
    if (isDue && this.#held.size === 0) return pcm
    this.#held.push(pcm)
    return isDue ? this.#held.take(this.#held.size) : undefined
  }
}
