/** How long a request may go with no reply. */
export const answerMs = 30_000

/** How long a typed message waits for a reply that is itself waiting for a tool, or for one that may never come. */
export const yieldMs = 5000

/** A turn that ends just after a result may be the one that made the call, with the reply to the result still to come. */
const afterResultMs = 2000

/** What it means if the reply does not come: the vendor failed, the model chose silence, or there is no telling. */
type Absence = "fault" | "empty" | "unknown"

/** The reply that the wire waits for. The vendor gives turns no ids, so only the time tells which one has ended. */
export class AwaitedReply {
  untilMs = Infinity
  #absence: Absence | undefined

  isAwaited(): boolean {
    return this.#absence !== undefined
  }

  /** Whether a turn that may have been this reply has ended with nothing in it. */
  seemsEmpty(): boolean {
    return this.#absence === "empty"
  }

  expect(now: number, absence: Absence): void {
    this.untilMs = now + answerMs
    this.#absence = absence
  }

  /** A turn has ended meanwhile. One that `isOld` was cut off before the request, so it cannot be the reply. */
  turnEnded(now: number, isOld: boolean): void {
    if (!this.isAwaited()) return
    this.untilMs = Math.min(this.untilMs, now + (isOld ? yieldMs : afterResultMs))
    this.#absence = isOld ? "unknown" : "empty"
  }

  /** Stops waiting, and says what the reply's absence means. */
  clear(): Absence | undefined {
    const absence = this.#absence
    this.untilMs = Infinity
    this.#absence = undefined
    return absence
  }
}
