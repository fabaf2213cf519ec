import { Pcm } from "#audio/core"

/** A vendor that has been silent this long is pinged and, unless it is known to be slow, given as long again. */
const silenceMs = 10_000

/** The same for a vendor that can be neither pinged nor probed, and so may be quiet for as long as its caller is. */
const unprobedSilenceMs = 300_000

/**
 * If the vendor is silent while the caller speaks, it is pinged after `unheardMs`. It is given up after `unheardPongMs`
 * more, once the caller has paused for `pauseMs`.
 */
const unheardMs = 3000
const unheardPongMs = 7000
const pauseMs = 2500

/** The caller's audio is sampled about every 60 ms of it, and taken for speech once so many samples have been this loud. */
const listenEveryMs = 62.5
const loudSamples = 4
const speechLevel = 0.02

export interface PingRules {
  readonly pongMs: number | undefined
  /** Set if the user chose it, so that it holds even when the caller is waiting. */
  readonly isFixed: boolean
  /** Set if the vendor sends all the time, so that any silence is a bad sign. */
  readonly isNeverQuiet: boolean
}

/** When to ask a silent vendor whether it is there, and when to give it up. */
export class Liveness {
  heardAt = 0
  pingedAt: number | undefined
  /** How the vendor can be asked. */
  means: "ping" | "probe" | "none" = "none"
  #unsampledMs = 0
  /** The caller's loud samples since the vendor was last heard from. */
  #loudCount = 0
  #firstLoudAt = 0
  #lastLoudAt = 0
  readonly #pingRules: PingRules

  constructor(pingRules: PingRules) {
    this.#pingRules = pingRules
  }

  heard(now: number): void {
    this.heardAt = now
    this.pingedAt = undefined
    this.#loudCount = 0
    this.#unsampledMs = 0
  }

  /**
   * Samples the caller's audio for speech, so that a dead connection is found sooner while someone is talking into it.
   * Returns whether the deadline may have come forward.
   */
  listen(pcm: Uint8Array, ms: number, now: number): boolean {
    if ((this.#unsampledMs += ms) < listenEveryMs || this.means !== "ping") return false
    const samples = Math.floor(this.#unsampledMs / listenEveryMs)
    this.#unsampledMs = 0
    if (!Pcm.isAudible(pcm) || Pcm.rms(pcm) < speechLevel) return false
    if (this.#loudCount === 0) this.#firstLoudAt = now
    this.#loudCount += samples
    this.#lastLoudAt = now
    return this.#loudCount >= loudSamples
  }

  /** The time to ping or, if that has been done, to give up. */
  deadline(): number {
    if (this.means === "none") return (this.pingedAt ?? this.heardAt) + unprobedSilenceMs
    const isOverdue = this.#pingRules.isNeverQuiet && this.means === "ping"
    const [firstAt, lastAt] = isOverdue ? [this.heardAt, 0] : [this.#firstLoudAt, this.#lastLoudAt]
    const isUrgent = isOverdue || this.#loudCount >= loudSamples
    if (this.pingedAt === undefined) {
      return Math.min(this.heardAt + silenceMs, isUrgent ? firstAt + unheardMs : Infinity)
    }
    const { isFixed, pongMs = silenceMs } = this.#pingRules
    const sooner = Math.max(Math.max(this.pingedAt, firstAt) + unheardPongMs, lastAt + pauseMs)
    return Math.min(this.pingedAt + pongMs, isUrgent && !isFixed ? sooner : Infinity)
  }
}
