/**
 * Something for the caller to hear while a tool, or its approval, takes long.
 */
import { type Duration, Effect, Predicate, type Scope, Stream } from "effect"
import type { SessionError } from "effect-duplex/protocol"
import type { Clip } from "./HostSpeech.ts"
import { checker, invalid } from "./internal/base/errors.ts"
import { checkDuration } from "./internal/base/limits.ts"
import { checkClip, type Frame, synthesize } from "./internal/media/clips.ts"
import { sharedFrames } from "./internal/media/sharedFrames.ts"
import { Words } from "./internal/session/hostOperations.ts"
import type { Session } from "./Session.ts"
import type { TextToSpeech } from "./TextToSpeech.ts"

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

const checkWords = checker("filler", Words)

/**
 * Until the scope closes, plays the filler and the sound while a tool call is slow, and stops them as soon as anyone
 * speaks. It does nothing if the vendor has the call's audio.
 */
export const attach: <Filler extends string | Clip = never>(
  session: Session,
  options: Options<Filler>
) => Effect.Effect<void, SessionError, Scope.Scope | (Filler extends string ? TextToSpeech : never)> =
  Effect.fnUntraced(function* (session: Session, { after = "2 seconds", filler, sound }: Options<string | Clip>) {
    const { floor, journal, resampler } = session["~parts"]
    const { state } = journal
    const afterMs = yield* checkDuration("after", after)
    if ((filler ?? sound) === undefined) return yield* invalid("A hold sound needs a sound, a filler or both")
    if (state.agent.isAttached) return
    const prepare = (clip: Clip) => Effect.flatMap(checkClip(clip), (checked) => sharedFrames(checked, resampler))
    const loop = sound && Stream.forever(Stream.fromArray(yield* prepare(sound)))
    const text = Predicate.isString(filler) ? yield* checkWords(filler) : undefined
    const clip =
      filler === undefined || Predicate.isString(filler) ? undefined : Stream.fromArray(yield* prepare(filler))

    floor.listenToCaller()
    const isWorking = () => state.work.calls.size + state.work.backend.size > 0
    /** The wait goes on until the model has spoken about the result. */
    const isWaiting = () => isWorking() || state.turns.isOwed()
    const whenOver = journal.waitUntil(() => (isWaiting() ? Infinity : 0))
    const quietAtMs = () => {
      const { caller, playout } = state.floor
      if (floor.speaker.isBusy() || state.phone.occupiedBy() !== undefined) return Infinity
      const callerAtMs = Math.max(caller.speaksUntilMs(), caller.spokeAtMs, floor.callerLoudAtMs)
      return Math.max(playout.speechEndsAtMs(), callerAtMs) + Math.min(afterMs, pauseMs)
    }
    const whenDue = (sinceMs: number) =>
      journal.waitUntil(() => (isWorking() ? Math.max(sinceMs + afterMs, quietAtMs()) : Infinity))
    const hold = <E>(frames: Stream.Stream<Frame, E>, words?: string) =>
      floor.speaker.speak({ isHold: true, text: words }, frames)

    const playFiller = Effect.suspend(() => {
      if (text === undefined) return clip === undefined ? Effect.succeed({ whole: true }) : hold(clip)
      return Effect.scoped(Effect.flatMap(synthesize(journal, text, undefined), (frames) => hold(frames, text))).pipe(
        Effect.catchTag("ProviderError", ({ message }) =>
          Effect.as(Effect.annotateLogs(Effect.logWarning("A filler could not be said"), { cause: message }), {
            whole: true
          })
        )
      )
    })

    const fillOneWait = Effect.gen(function* () {
      const sinceMs = journal.now()
      yield* whenDue(sinceMs)
      let goesOn = (yield* playFiller).whole
      for (; loop !== undefined; goesOn = false) {
        if (!goesOn || floor.speaker.isBusy()) yield* whenDue(journal.now() + Math.min(0, pauseMs - afterMs))
        yield* hold(loop)
      }
      return yield* Effect.never
    })

    const watch = Effect.andThen(
      journal.waitUntil(() => (isWorking() ? 0 : Infinity)),
      Effect.raceFirst(whenOver, fillOneWait)
    )
    yield* Effect.forkScoped(Effect.ignore(Effect.raceFirst(session.awaitEnd, Effect.forever(watch))), {
      startImmediately: true
    })
    // The cast is needed because the compiler cannot see that only a string filler requires `TextToSpeech`.
  }) as never
