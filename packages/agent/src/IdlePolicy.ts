/**
 * What to do about a caller who has gone quiet: ask whether they are there, then say goodbye and hang up.
 */
import { type Duration, Effect } from "effect"
import { runHook } from "#common/hook"
import type { Session, SessionStatus } from "#harness"
import { checkCount, checkDuration, checkKeys } from "#protocol/checks"
import { attacher } from "./internal/attacher.ts"
import type { SessionHook } from "./internal/definition.ts"
import { warnOfFailure } from "./internal/pluginFailure.ts"
import * as Plugin from "./Plugin.ts"

type Speech<R> = Effect.Effect<unknown, unknown, R> | SessionHook<R>

export interface Options<R1, R2> {
  /** The silence before each prompt, and before the goodbye. Default 10 seconds. */
  readonly after?: Duration.Input | undefined
  /** How many prompts go unanswered before the goodbye. Default 2. */
  readonly prompts?: number | undefined
  /** Such as `(session) => session.say("Are you still there?")`. By default the model is asked to find the words. */
  readonly prompt?: Speech<R1> | undefined
  readonly goodbye?: Speech<R2> | undefined
}

const asking = "The caller has gone quiet. Ask, in one short sentence, whether they are still there."
const leaving = "The caller has not answered. Say, in one short sentence, that you are ending the call, and goodbye."

/** Time allowed for the session to detect a stalled model and send it the caller's words again. */
const stallMs = 20_000

/** A prompt or a goodbye that takes longer is given up. */
const speechTimeout = "1 minute"

const checked = Effect.fnUntraced(function* (options: Options<unknown, unknown>) {
  yield* checkKeys(options, ["after", "prompts", "prompt", "goodbye"])
  return {
    afterMs: yield* checkDuration("after", options.after ?? "10 seconds"),
    prompts: yield* checkCount("prompts", options.prompts ?? 2, 0)
  }
})

const silentSinceMs = (state: SessionStatus) =>
  state.hasSpeechWaiting ? Infinity : Math.max(state.pausedSinceMs, state.idleSinceMs, state.callerActiveAtMs)

const watch = Effect.fnUntraced(function* (
  options: Options<unknown, unknown>,
  session: Session.Session,
  { fork }: Plugin.Context
) {
  const { afterMs, prompts } = yield* checked(options)
  const { record, state, waitFor, waitUntil } = session.control
  const { goodbye = session.requestTurn({ guidance: leaving }), prompt = session.requestTurn({ guidance: asking }) } =
    options
  const utter = (speech: Speech<unknown>) =>
    runHook((context) => (Effect.isEffect(speech) ? speech : speech(session, context))).pipe(
      Effect.timeout(speechTimeout),
      warnOfFailure(session, "An idle prompt")
    )

  const step = Effect.gen(function* () {
    yield* waitUntil(() => silentSinceMs(state) + afterMs)
    // The caller may have answered a model that is not listening.
    const unheardAtMs = state.prompts >= prompts ? state.callerUnheardAtMs : undefined
    if (unheardAtMs !== undefined) {
      yield* waitUntil(() => (state.prompts < prompts ? 0 : unheardAtMs + stallMs))
      if (state.prompts < prompts || state.nowMs < silentSinceMs(state) + afterMs) return
    }
    const attempt = state.prompts + 1
    if (record({ type: "caller.prompted", attempt }) === undefined) return yield* Effect.never
    if (attempt <= prompts) return yield* utter(prompt)
    const sinceMs = state.nowMs
    yield* utter(goodbye)
    const callerIsBack = waitFor(() => state.prompts === 0 || state.callerActiveAtMs > sinceMs)
    yield* Effect.raceFirst(callerIsBack, session.hangUp({ reason: "caller_silent" }))
  })
  fork(Effect.forever(step))
})

/**
 * Silence counts only while nothing is owed, played or worked on. Speech, a key or a message starts the count afresh, and
 * calls a goodbye off. The end is `caller_silent`.
 */
export const make = <R1 = never, R2 = never>(options: Options<R1, R2> = {}): Plugin.Plugin<NoInfer<R1 | R2>> =>
  Plugin.make("idle policy", {
    sideEffects: false,
    check: checked(options),
    attach: (...given) => watch(options, ...given)
  })

/** Attaches it to one session, for the scope. */
export const attach = attacher(make)
