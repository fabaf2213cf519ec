/**
 * The keys that no collection is taking. A caller may be ahead of a collection or behind one, so each key waits here
 * until it is known whose it is: the next collection's, the model's, or nobody's.
 */
import type { CollectedKeys } from "../../Line.ts"

export const maxKeys = 64

/** The pause that ends a run of keys: after a choice from a menu or a `#`, and in the middle of a number. */
const pauseMs = { short: 1000, long: 3000 }

/** The longest pause, while the agent is at work on something that may yet collect the keys. */
const busyPauseMs = 5000

/** After a collection, all keys are secret until the caller has paused for this long. They may not know that it is over. */
const secretMs = { complete: 3000, unfinished: 10_000 }

/** After an unfinished collection the caller may be looking for their card. For this long, any number is secret. */
const waryMs = 120_000
const number = /\d{3}/

/** For the `#` of a number that was already complete. */
const terminatorMs = 10_000

/** How a collection ended. */
export interface Collected {
  readonly atMs: number
  /** Missing if it was interrupted. */
  readonly endedBy: CollectedKeys["endedBy"] | undefined
  /** Missing if it is not known. */
  readonly count: number | undefined
  readonly terminator: string
  readonly toolCallId?: string | undefined
}

const isComplete = ({ count, endedBy }: Collected) => count !== 0 && (endedBy === "length" || endedBy === "terminator")

export class KeyBuffer {
  #keys = ""
  #pressedAtMs = -Infinity
  #last: Collected | undefined
  /** Whether `#keys` follow the last collection so closely that they are secret. */
  #isSecret = false
  /** Whether `#keys` may be the rest of the last collection's number, and not the start of another. */
  #isRest = false
  /** Whether the last collection's number is yet to get its terminator. */
  #isOpen = false

  onCollected(collected: Collected): void {
    const { atMs, count, endedBy } = collected
    this.#last = collected
    this.#pressedAtMs = atMs
    this.#isSecret = true
    this.#isRest = endedBy !== "terminator" && count !== 0
    this.#isOpen = endedBy === "length"
  }

  /** Whether a key only closes a number that was already complete. It has to see every key, and see it first. */
  closesLast(key: string, atMs: number): boolean {
    const last = this.#last
    const closes = this.#isOpen && key === last?.terminator && atMs < last.atMs + terminatorMs
    this.#isOpen = false
    if (closes) [this.#isRest, this.#pressedAtMs] = [false, atMs]
    return closes
  }

  add(key: string, atMs: number): void {
    const sinceMs = atMs - this.#pressedAtMs
    if (this.#isSecret && sinceMs >= this.#secretMs()) [this.#keys, this.#isSecret, this.#isRest] = ["", false, false]
    if (this.#isRest && this.#last?.endedBy === "length" && sinceMs >= pauseMs.short) {
      ;[this.#keys, this.#isRest] = ["", false]
    }
    this.#pressedAtMs = atMs
    if (this.#isRest && key === this.#last?.terminator) [this.#keys, this.#isRest] = ["", false]
    else if (!this.#isSecret || this.#keys.length < 2 * maxKeys) this.#keys += key
  }

  isSecret(): boolean {
    return this.#isSecret
  }

  /** Whether there are keys that `release` will give. */
  hasOrdinary(): boolean {
    return this.#keys !== "" && !this.#isSecret
  }

  /** The keys that count towards a collection which begins now. A tool that collects twice gets all those in between. */
  takeAhead(atMs: number, toolCallId: string | undefined): string {
    const isStale = this.#isSecret && atMs - this.#pressedAtMs >= this.#secretMs()
    const goesOn = this.#last?.endedBy === "length" && toolCallId === this.#last.toolCallId
    const keys = isStale || (this.#isRest && !goesOn) ? "" : this.#keys
    this.#keys = ""
    return keys
  }

  /** When the ordinary keys are no longer a collection's to take. */
  releaseAtMs(isAgentBusy: boolean): number {
    const keys = this.#keys
    if (!this.hasOrdinary() || keys === "#" || keys.length >= maxKeys) return 0
    if (isAgentBusy) return this.#pressedAtMs + busyPauseMs
    const isWhole = keys.endsWith("#") || (keys.length === 1 && !this.#isWary())
    return this.#pressedAtMs + (isWhole ? pauseMs.short : pauseMs.long)
  }

  /** Gives the ordinary keys up. They are `undefined` if they may be the secret that a collection did not get. */
  release(): string | undefined {
    if (!this.hasOrdinary()) return ""
    const keys = this.#keys
    this.#keys = ""
    return this.#isWary() && number.test(keys) ? undefined : keys
  }

  #isWary(): boolean {
    return this.#last !== undefined && !isComplete(this.#last) && this.#pressedAtMs < this.#last.atMs + waryMs
  }

  #secretMs(): number {
    return this.#last !== undefined && isComplete(this.#last) ? secretMs.complete : secretMs.unfinished
  }
}
