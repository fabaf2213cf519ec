/**
 * What to do about a caller who has gone quiet: ask whether they are there, then say goodbye and hang up.
 */
import { Cause, type Duration, Effect, type Scope } from "effect"
import type { SessionError } from "effect-duplex/protocol"
import { messageOf } from "#common/text"
import { checkCount, checkDuration } from "./internal/base/limits.ts"
import type { Session } from "./Session.ts"

export interface Options<R1, R2> {
  /** The silence before each prompt, and before the goodbye. Default 10 seconds. */
  readonly after?: Duration.Input | undefined
  /** How many prompts go unanswered before the goodbye. Default 2. */
  readonly prompts?: number | undefined
  /** Such as `session.say("Are you still there?")`. By default the model is asked to find the words. */
  readonly prompt?: Effect.Effect<unknown, unknown, R1> | undefined
  readonly goodbye?: Effect.Effect<unknown, unknown, R2> | undefined
}

const asking = "The caller has gone quiet. Ask, in one short sentence, whether they are still there."
const leaving = "The caller has not answered. Say, in one short sentence, that you are ending the call, and goodbye."

/** Time allowed for the session to detect a stalled model and send it the caller's words again. */
const stallMs = 20_000

/** A prompt or a goodbye that takes longer is given up. */
const speechTimeout = "1 minute"

/**
 * Watches a session, for the scope. Silence counts only while nothing is owed, played or worked on. Speech, a key or a
 * message starts the count afresh, and calls a goodbye off. The end is `caller_silent`.
 */
export const attach = Effect.fnUntraced(function* <R1 = never, R2 = never>(
  session: Session,
  options: Options<R1, R2> = {}
): Effect.fn.Return<void, SessionError, R1 | R2 | Scope.Scope> {
  const { floor, journal } = session["~parts"]
  const { state } = journal
  const afterMs = yield* checkDuration("after", options.after ?? "10 seconds")
  const prompts = yield* checkCount("prompts", options.prompts ?? 2, 0)
  const { goodbye = session.requestTurn({ guidance: leaving }), prompt = session.requestTurn({ guidance: asking }) } =
    options

  floor.listenToCaller()
  const silentSinceMs = () =>
    floor.hasSpeechWaiting() ? Infinity : Math.max(state.pausedSinceMs(), state.idleSinceMs(), floor.callerLoudAtMs)

  const utter = (speech: Effect.Effect<unknown, unknown, R1 | R2>) =>
    Effect.catchCause(Effect.timeout(speech, speechTimeout), (cause) =>
      session["~parts"].ending.refusal === undefined
        ? Effect.annotateLogs(Effect.logWarning("An idle prompt failed"), { cause: messageOf(Cause.squash(cause)) })
        : Effect.void
    )

  const step = Effect.gen(function* () {
    yield* journal.waitUntil(() => silentSinceMs() + afterMs)
    // The caller may have answered a model that is not listening.
    const unheardAtMs = state.host.prompts >= prompts ? state.floor.caller.unheardAtMs() : undefined
    if (unheardAtMs !== undefined) {
      yield* journal.waitUntil(() => (state.host.prompts < prompts ? 0 : unheardAtMs + stallMs))
      if (state.host.prompts < prompts || journal.now() < silentSinceMs() + afterMs) return
    }
    const attempt = state.host.prompts + 1
    journal.record({ type: "caller.prompted", attempt })
    if (attempt <= prompts) return yield* utter(prompt)
    const sinceMs = journal.now()
    const isBack = () => state.host.prompts === 0 || floor.callerLoudAtMs > sinceMs
    const callerIsBack = journal.waitUntil(() => (isBack() ? 0 : Infinity))
    yield* utter(goodbye)
    yield* Effect.raceFirst(callerIsBack, session.hangUp({ reason: "caller_silent" }))
  })
  yield* Effect.forkScoped(Effect.ignore(Effect.raceFirst(session.awaitEnd, Effect.forever(step))), {
    startImmediately: true
  })
})
