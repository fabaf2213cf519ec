/** A shorter silence is the caller drawing breath, and not waiting. */
const breathMs = 2000

/** After the caller has spoken or pressed a key, the model gets at least this long. */
const graceMs = 3000

/**
 * How long the caller has waited in silence. It stands still while they speak or press keys, and does not start over,
 * or a caller who keeps asking "hello?" would keep a mute model from being replaced.
 */
export class CallerWait {
  #sinceMs = 0
  #waitedMs = 0
  #heldAtMs = -Infinity
  readonly #timeoutMs: number

  constructor(timeoutMs: number) {
    this.#timeoutMs = timeoutMs
  }

  restart(atMs: number): void {
    this.#sinceMs = atMs
    this.#waitedMs = 0
  }

  /** The caller did something. If they `wereSilent` until now, that time counts. */
  hold(atMs: number, wereSilent: boolean): void {
    if (wereSilent && atMs - this.#sinceMs >= breathMs) this.#waitedMs += atMs - this.#sinceMs
    this.#sinceMs = this.#heldAtMs = atMs
  }

  /** The session time before which the caller is to be left alone. */
  heldUntilMs(): number {
    return this.#heldAtMs + Math.min(graceMs, this.#timeoutMs)
  }

  endsAtMs(): number {
    return this.#sinceMs + this.#timeoutMs - this.#waitedMs
  }
}
