import { Pcm } from "#audio/core"

/** The quiet before the caller's first sound that a vendor needs, to hear the start of the word. */
const leadInMs = 300

/** Of more than this, the latest is kept. */
const maxMs = 60_000

const lengthOf = (clip: Pcm.Clip) => Pcm.durationMs(clip.data.length, clip)

/** The caller's audio from while the model may not hear it, to be sent afterwards. */
export class WithheldAudio {
  /** The last record from before it began. */
  readonly afterSequence: number
  readonly #drops: boolean
  readonly #earlier: Array<Pcm.Clip> = []
  readonly #clips: Array<Pcm.Clip> = []
  #ms = 0
  #hasSound = false

  constructor(afterSequence: number, drops: boolean) {
    this.afterSequence = afterSequence
    this.#drops = drops
  }

  add({ channels, data, sampleRate }: Pcm.Clip): void {
    if (this.#drops) return
    const clip = { channels, sampleRate, data: new Uint8Array(data) }
    this.#hasSound ||= Pcm.isAudible(data)
    this.#clips.push(clip)
    this.#ms += lengthOf(clip)
    const keptMs = this.#hasSound ? maxMs : leadInMs
    for (let first = this.#clips[0]; first && this.#ms - lengthOf(first) >= keptMs; first = this.#clips[0]) {
      this.#ms -= lengthOf(first)
      this.#clips.shift()
    }
  }

  /** Audio from before the protection that no connection has had. It is never dropped. */
  addEarlier(clips: ReadonlyArray<Pcm.Clip>): void {
    for (const clip of clips) this.#earlier.push(clip)
  }

  take(): ReadonlyArray<Pcm.Clip> {
    return this.#hasSound ? [...this.#earlier, ...this.#clips] : this.#earlier
  }
}
