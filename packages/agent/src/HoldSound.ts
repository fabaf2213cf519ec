/**
 * Something for the caller to hear while a tool, or its approval, takes long.
 */
import { type Duration, Effect, Predicate } from "effect"
import { HostSpeech, type Session, type SessionStatus, type TextToSpeech } from "#harness"
import { checkDuration, checkKeys, invalid } from "#protocol/checks"
import { warnOfFailure } from "./internal/pluginFailure.ts"
import { attacher } from "./internal/attacher.ts"
import * as Plugin from "./Plugin.ts"

type Clip = HostSpeech.Clip
type Needs<Filler> = Filler extends string ? TextToSpeech : never

export interface Options<Filler> {
  /** How long the work must have taken. Default 2 seconds. */
  readonly after?: Duration.Input | undefined
  /** A clip, or words for the text-to-speech service, played once in each wait. */
  readonly filler?: Filler | undefined
  /** Played over and over, after any filler. Calls that are given the same `data` share one copy of it. */
  readonly sound?: Clip | undefined
}

/** After anyone has spoken, the line stays quiet for this long. */
const pauseMs = 1500

const checked = Effect.fnUntraced(function* (options: Options<string | Clip>) {
  const { after = "2 seconds", filler, sound } = options
  yield* checkKeys(options, ["after", "filler", "sound"])
  if ((filler ?? sound) === undefined) return yield* invalid("A hold sound needs a sound, a filler or both")
  if (sound !== undefined) yield* HostSpeech.checkClip(sound)
  if (filler !== undefined) {
    yield* Predicate.isString(filler) ? HostSpeech.checkWords(filler) : HostSpeech.checkClip(filler)
  }
  return yield* checkDuration("after", after)
})

const watch = Effect.fnUntraced(function* (
  options: Options<string | Clip>,
  session: Session.Session,
  { fork }: Plugin.Context
) {
  const { filler, sound } = options
  const afterMs = yield* checked(options)
  const { state, waitFor, waitUntil } = session.control
  if (state.vendorHasAudio) return

  const quietAtMs = ({ callerActiveAtMs, isHostSpeaking, openLineRequest, speechEndsAtMs }: SessionStatus) =>
    isHostSpeaking || openLineRequest !== undefined
      ? Infinity
      : Math.max(speechEndsAtMs, callerActiveAtMs) + Math.min(afterMs, pauseMs)
  const whenDue = (sinceMs: number) =>
    waitUntil(() => (state.isWorking ? Math.max(sinceMs + afterMs, quietAtMs(state)) : Infinity))

  const fillOneWait = Effect.gen(function* () {
    yield* whenDue(state.nowMs)
    let goesOn = true
    if (filler !== undefined) {
      const heard = Predicate.isString(filler)
        ? session.say(filler, { hold: true })
        : session.play(filler, { hold: true })
      yield* warnOfFailure(session, "A filler")(Effect.map(heard, ({ whole }) => (goesOn = whole)))
    }
    for (; sound !== undefined; goesOn = false) {
      if (!goesOn || state.isHostSpeaking) yield* whenDue(state.nowMs + Math.min(0, pauseMs - afterMs))
      yield* session.play(sound, { hold: true, loop: true })
    }
    return yield* Effect.never
  })

  // The wait goes on until the model has spoken about the result.
  const isOver = waitFor(() => !state.isWorking && !state.isAnswerOwed)
  fork(
    Effect.forever(
      Effect.andThen(
        waitFor(() => state.isWorking),
        Effect.raceFirst(isOver, fillOneWait)
      )
    )
  )
})

/**
 * Plays the filler and the sound while a tool call is slow, and stops them as soon as anyone speaks. It does nothing if
 * the vendor has the call's audio.
 */
export const make = <Filler extends string | Clip = never>(
  options: Options<Filler>
): Plugin.Plugin<Needs<NoInfer<Filler>>> =>
  Plugin.make("hold sound", {
    sideEffects: false,
    onFailure: "skip",
    check: checked(options),
    attach: (...given) => watch(options, ...given)
  })

/** Attaches it to one session, for the scope. */
export const attach = attacher(make)
