import type { Session } from "effect-duplex"
import { Pcm } from "effect-duplex/audio"

/**
 * After this much silence any vendor has found the end of the turn, or is waiting for words and not for time. Less
 * will do once it has said that the speech is over.
 */
const afterMs = { untold: 2000, told: 1000 }

const gatherMs = 200

/**
 * Joins the frames of a caller's long silence, since each costs a pass through the session and a write to the vendor.
 * The first sound lets all go. The frames must be of one mono stream.
 */
export class GatheredSilence {
  #silentMs = 0
  #heldMs = 0
  #heldBytes = 0
  #first: Session.AudioInput | undefined = undefined
  #room: Uint8Array | undefined = undefined
  readonly #session: Session.Session
  readonly #send: (audio: Session.AudioInput) => void

  constructor(session: Session.Session, send: (audio: Session.AudioInput) => void) {
    this.#session = session
    this.#send = send
  }

  push(audio: Session.AudioInput): void {
    const { data, sampleRate = 24_000 } = audio
    const ms = (500 * data.length) / sampleRate
    this.#silentMs = Pcm.isAudible(data) ? 0 : this.#silentMs + ms
    if (
      this.#silentMs <= afterMs.told ||
      this.#heldMs + ms > gatherMs ||
      (this.#first === undefined && !this.#isTurnOver())
    ) {
      this.flush()
      return this.#send(audio)
    }
    this.#first ??= audio
    ;(this.#room ??= new Uint8Array(Math.ceil((gatherMs * sampleRate) / 500) + 2)).set(data, this.#heldBytes)
    this.#heldBytes += data.length
    if ((this.#heldMs += ms) + ms > gatherMs) this.flush()
  }

  flush(): void {
    if (this.#first === undefined || this.#room === undefined) return
    const audio = { ...this.#first, data: this.#room.subarray(0, this.#heldBytes) }
    this.#first = undefined
    this.#heldMs = this.#heldBytes = 0
    this.#send(audio)
  }

  #isTurnOver(): boolean {
    const { capabilities, control } = this.#session
    if (capabilities.inputCadence === "continuous") return false
    const quietMs = control.state.nowMs - control.state.callerActiveAtMs
    const isTold = control.state.callerActiveAtMs > 0 && quietMs < this.#silentMs - gatherMs
    return quietMs >= 0 && (isTold || this.#silentMs > afterMs.untold)
  }
}
