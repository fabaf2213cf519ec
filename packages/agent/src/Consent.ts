/**
 * Asks the caller whether the call may be recorded. Until they agree, none of its audio or words are stored.
 */
import { Effect, Predicate, Schema } from "effect"
import type { JournalError, SessionError } from "effect-duplex/protocol"
import { problemInHook, runHook } from "#common/hook"
import { type Session, Tool } from "#harness"
import { checkKeys, invalid } from "#protocol/checks"
import type { SessionHook } from "./internal/definition.ts"
import { warnOfFailure } from "./internal/pluginFailure.ts"
import * as Plugin from "./Plugin.ts"

export interface Options<R> {
  /** What the model is to ask, in its own words and the caller's language. */
  readonly question?: string | undefined
  /** Asks in the model's place, such as `(session) => session.say(legalText)`. */
  readonly ask?: SessionHook<R> | undefined
}

/** Of the pause, and of the record that keeps the answer. */
const name = "consent"

const defaultQuestion = "May we record this call?"

/** A greeting that has been asked for by then has the question in it. */
const greetingMs = 500

/** The caller's latest answer, if they have given one. */
export const answerOf = (session: Session.Session): boolean | undefined => {
  const agrees = session.control.state.recorded(name)
  return Predicate.isBoolean(agrees) ? agrees : undefined
}

/**
 * Takes the caller's answer, as the model's tool does. Use it for an answer that came another way, such as a checkbox. A no
 * deletes all the audio and words that were stored of the call.
 */
export const answer = Effect.fnUntraced(function* (
  session: Session.Session,
  agrees: boolean
): Effect.fn.Return<void, SessionError | JournalError> {
  if (!Predicate.isBoolean(agrees)) return yield* invalid("An answer is true or false")
  yield* session.record({ type: "plugin.recorded", name, data: agrees })
  yield* agrees ? session.resumeRecording({ name }) : session.pauseRecording({ name, discard: true })
})

const tool = Tool.make("set_recording_consent", {
  description:
    "Call this as soon as the caller says whether this call may be recorded, and again whenever they change their mind or ask not to be recorded. Only a clear yes is agreement. The call goes on either way.",
  parameters: Schema.Struct({ agrees: Schema.Boolean }),
  repeatable: true,
  handler: ({ agrees }, { session }) =>
    Effect.as(
      answer(session, agrees),
      agrees ? "The call is now recorded." : "The call is not recorded, and nothing of it is kept."
    )
})

const askByModel = Effect.fnUntraced(function* (session: Session.Session, question: string) {
  const { state } = session.control
  const text = `Unless the caller has answered it, ask this in your first turn, before anything else, and wait for the answer: "${question}" Then call ${tool.name}.`
  const isTold = yield* Effect.isSuccess(session.appendContext({ kind: "instructions", text }))
  yield* Effect.sleep(greetingMs)
  const isAsking = isTold && (state.isAnswerOwed || state.isAnswering || state.hasAgentSpoken)
  if (!isAsking && answerOf(session) === undefined) yield* session.requestTurn({ guidance: text })
})

const checked = Effect.fnUntraced(function* (options: Options<unknown>) {
  yield* checkKeys(options, ["question", "ask"])
  const { ask, question = defaultQuestion } = options
  if (!Predicate.isString(question) || !/^.{1,2000}$/s.test(question)) {
    return yield* invalid("question must be 1 to 2,000 characters")
  }
  if (ask !== undefined && problemInHook(ask)) return yield* invalid(`ask ${problemInHook(ask)}`)
  return question
})

const attach = Effect.fnUntraced(function* (
  options: Options<unknown>,
  session: Session.Session,
  { fork }: Plugin.Context
) {
  const agrees = answerOf(session)
  const isPaused = session.control.state.pauses.some((pause) => pause.name === name)
  // A process may have died between an answer and what follows from it.
  if (agrees !== undefined) return yield* agrees === isPaused ? answer(session, agrees) : Effect.void
  if (!isPaused) yield* session.pauseRecording({ name, words: true })
  const { ask } = options
  const asking = ask ? runHook((context) => ask(session, context)) : askByModel(session, yield* checked(options))
  fork(warnOfFailure(session, "The question of consent")(asking))
})

/** The model asks, and gives the answer to a tool. If the caller refuses, or never answers, the call goes on unrecorded. */
export const make = <R = never>(options: Options<R> = {}): Plugin.Plugin<NoInfer<R>> =>
  Plugin.make(name, {
    sideEffects: false,
    tools: [tool],
    check: checked(options),
    attach: (...given) => attach(options, ...given)
  })
