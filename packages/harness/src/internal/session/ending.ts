import { Deferred, Effect, Exit, type Fiber, Result } from "effect"
import { JournalError, type SessionError } from "effect-duplex/protocol"
import { excerpt } from "#common/text"
import type { SessionControl } from "../../model/control.ts"
import type { Session, SessionEnd } from "../../model/session.ts"
import { sessionError } from "#protocol/checks"

/** The reason with which the harness lets go of a session and leaves its log open. */
export const suspended = "session_suspended"

type Handler = Parameters<SessionControl["beforeEnd"]>[0]
type Fork = (effect: Effect.Effect<unknown>) => Fiber.Fiber<unknown>

/** The two signals of a session's end: that it has been asked for, and that it is over. */
export class Ending {
  /** Why nothing more can be sent, once that is so. */
  refusal: SessionError | undefined
  /** Set while last words are said. Its `end` then overrides the reason of any later request to end. */
  failing: { readonly end: SessionEnd; readonly fiber: Fiber.Fiber<unknown> } | undefined
  /** Whether the host has been heard whole since `failing` was set. */
  hasApologised = false
  #handlers: { readonly all: Set<Handler>; readonly fork: Fork } | undefined
  readonly over = Deferred.makeUnsafe<SessionEnd>()
  readonly #requested = Deferred.makeUnsafe<SessionEnd>()
  readonly #sessionId: string

  constructor(sessionId: string) {
    this.#sessionId = sessionId
  }

  addHandler(handler: Handler, fork: Fork): () => void {
    const { all } = (this.#handlers ??= { all: new Set(), fork })
    all.add(handler)
    return () => void all.delete(handler)
  }

  /** Tells each handler of the end, once, and starts their last words. It gives the end that they have agreed on. */
  #prepare(asked: SessionEnd, modelFailed: boolean): SessionEnd {
    const handlers = this.#handlers
    this.#handlers = undefined
    if (handlers === undefined || asked.error instanceof JournalError) return asked
    const warn = (cause: unknown) =>
      Effect.logWarning(`A beforeEnd handler of the call ${this.#sessionId} failed`, cause)
    const farewells = [...handlers.all].flatMap((handler) =>
      Result.getOrElse(
        Result.try(() => handler(asked, modelFailed) ?? []),
        (error) => (handlers.fork(warn(error)), [])
      )
    )
    const end = { ...asked, reason: farewells.find(({ reason }) => reason)?.reason ?? asked.reason }
    const lastWords = farewells.flatMap((each) => each.lastWords ?? [])
    if (lastWords.length === 0 || this.refusal !== undefined) return end
    // An end is often asked for inside a provider's callback, which has to return first.
    const fiber = handlers.fork(Effect.catchCause(Effect.all([Effect.yieldNow, ...lastWords]), warn))
    this.failing = { end, fiber }
    fiber.addObserver(() => this.request(end))
    return end
  }

  /** Only the model's own failure waits for last words that are under way. Any other request cuts them short. */
  request(given: SessionEnd, modelFailed = false): void {
    const { failing } = this
    if (this.refusal !== undefined || (modelFailed && failing !== undefined)) return
    const asked = this.#prepare(given, modelFailed)
    if (this.refusal !== undefined || this.failing !== failing) return
    const end = this.failing?.end ?? asked
    this.refusal = sessionError(
      "Ended",
      `The session ${this.#sessionId} has ended: ${end.error?.message ?? end.reason}`
    )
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
