import { Deferred, Effect, Exit, type Fiber } from "effect"
import { JournalError, type SessionError } from "effect-duplex/protocol"
import { excerpt } from "#common/text"
import type { Session, SessionEnd } from "../../Session.ts"
import { sessionError } from "../base/errors.ts"

/** The reason with which the harness lets go of a session and leaves its log open. */
export const suspended = "session_suspended"

/** The two signals of a session's end: that it has been asked for, and that it is over. */
export class Ending {
  /** Why nothing more can be sent, once that is so. */
  refusal: SessionError | undefined
  /** Starts what has to happen before a failure of the provider ends the session. */
  beforeFailure: ((end: SessionEnd) => Fiber.Fiber<void>) | undefined
  /** Starts what has to happen before any end, if that one needs something, such as the model's apology. */
  lastWords: ((end: SessionEnd) => Fiber.Fiber<void> | undefined) | undefined
  /** Set once one of those two has started. Its `end` then overrides the reason of any later request to end. */
  failing: { readonly end: SessionEnd; readonly fiber: Fiber.Fiber<void> } | undefined
  /** Whether the host has been heard whole since `failing` was set. */
  hasApologised = false
  /** Runs as the end is asked for, if the log still takes records. */
  beforeEnd: (() => void) | undefined
  /** Runs when the vendor's call is over, while the log is still open. It may give another reason for the end. */
  beforeCallEnd: (() => string | undefined) | undefined
  readonly over = Deferred.makeUnsafe<SessionEnd>()
  readonly #requested = Deferred.makeUnsafe<SessionEnd>()
  readonly #sessionId: string

  constructor(sessionId: string) {
    this.#sessionId = sessionId
  }

  /** The provider cannot go on. */
  fail(end: SessionEnd): void {
    if ((this.refusal ?? this.failing) !== undefined) return
    if (this.beforeFailure === undefined) return this.request(end)
    this.#endAfter(end, this.beforeFailure(end))
  }

  #endAfter(end: SessionEnd, fiber: Fiber.Fiber<void>): void {
    this.failing = { end, fiber }
    fiber.addObserver(() => this.request(end))
  }

  /** The call that the session is attached to is over. */
  callEnded(): void {
    this.request({ reason: this.beforeCallEnd?.() ?? "caller_hung_up", by: "client" })
  }

  request(asked: SessionEnd): void {
    if (this.refusal !== undefined) return
    const fiber = this.failing === undefined ? this.lastWords?.(asked) : undefined
    if (fiber !== undefined) return this.#endAfter(asked, fiber)
    const end = this.failing?.end ?? asked
    this.refusal = sessionError(
      "Ended",
      `The session ${this.#sessionId} has ended: ${end.error?.message ?? end.reason}`
    )
    if (!(asked.error instanceof JournalError)) this.beforeEnd?.()
    Deferred.doneUnsafe(this.#requested, Exit.succeed(end))
  }

  readonly whileOpen: Effect.Effect<void, SessionError> = Effect.suspend(() => this.refusal ?? Effect.void)

  /** Requests come from inside callbacks and the journal. Yielding lets those finish before anything is torn down. */
  get requested(): Effect.Effect<SessionEnd> {
    return Effect.tap(Deferred.await(this.#requested), Effect.yieldNow)
  }

  // A close is never refused, so an odd reason is tidied instead.
  readonly close: Session["close"] = (reason, options) =>
    Effect.suspend(() => {
      this.request({
        reason: excerpt(String(reason ?? ""), 256) || "closed",
        by: options?.by === "client" ? "client" : "host",
        ...(options?.error && { error: options.error })
      })
      return Effect.flatMap(Deferred.await(this.over), (end) =>
        end.error instanceof JournalError ? Effect.fail(end.error) : Effect.succeed(end)
      )
    })
}
