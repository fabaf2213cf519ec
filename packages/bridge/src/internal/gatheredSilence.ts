import type { Session } from "effect-duplex"
import { hasSound } from "#audio/level"
import { maxGatheredMs } from "#history/frames"
import type { CallerFrame } from "./wire.ts"

/**
 * After this much silence any vendor has found the end of the turn, or is waiting for words and not for time. Less
 * will do once it has said that the speech is over.
 */
const afterMs = { untold: 2000, told: 1000 }

/** The vendor's word that the speech is over comes at least this long after the last sound. */
const toldAfterMs = 200

/**
 * Joins the frames of a caller's long silence, since each costs a pass through the session and a write to the vendor.
 * The first sound lets all go. The frames must be of one stream.
 */
export class GatheredSilence {
  #silentMs = 0
  #heldBytes = 0
  #isGathering = false
  /** A frame of the stream's format, whose data is the room for what is held. */
  #room: CallerFrame | undefined = undefined
  readonly #session: Session.Session
  readonly #send: (audio: CallerFrame) => void
  readonly #onChange: (isGathering: boolean) => void

  constructor(session: Session.Session, send: (audio: CallerFrame) => void, onChange: (isGathering: boolean) => void) {
    this.#session = session
    this.#send = send
    this.#onChange = onChange
  }

  push(audio: CallerFrame): void {
    const { data, encoding, sampleRate } = audio
    const bytesPerMs = (encoding === undefined ? 2 * sampleRate : sampleRate) / 1000
    const roomBytes = Math.floor(maxGatheredMs * bytesPerMs)
    this.#silentMs = hasSound(data, encoding) ? 0 : this.#silentMs + data.length / bytesPerMs
    const isGathering = this.#silentMs > afterMs.told && (this.#heldBytes > 0 || this.#isTurnOver())
    if (isGathering !== this.#isGathering) this.#onChange((this.#isGathering = isGathering))
    if (!isGathering || this.#heldBytes + data.length > roomBytes) {
      this.flush()
      return this.#send(audio)
    }
    this.#room ??= { ...audio, data: new Uint8Array(roomBytes) }
    this.#room.data.set(data, this.#heldBytes)
    if ((this.#heldBytes += data.length) + data.length > roomBytes) this.flush()
  }

  flush(): void {
    if (this.#heldBytes === 0 || this.#room === undefined) return
    const audio = { ...this.#room, data: this.#room.data.subarray(0, this.#heldBytes) }
    this.#heldBytes = 0
    this.#send(audio)
  }

  #isTurnOver(): boolean {
    const { capabilities, control } = this.#session
    if (capabilities.inputCadence === "continuous") return false
    const { callerActiveAtMs, nowMs } = control.state
    const quietMs = nowMs - callerActiveAtMs
    const isTold = callerActiveAtMs > 0 && quietMs < this.#silentMs - toldAfterMs
    return quietMs >= 0 && (isTold || this.#silentMs > afterMs.untold)
  }
}
