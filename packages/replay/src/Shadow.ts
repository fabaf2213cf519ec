/**
 * A recorded caller, played to the provider in context: the same call with another model, prompt or set of tools.
 */
import { Duration, Effect, Fiber, Predicate, type Scope, Stream } from "effect"
import type { Agent, Harness, Session, VoiceProvider } from "effect-duplex"
import type { Report } from "effect-duplex/history"
import { checkDuration } from "#protocol/checks"
import { type Caller, holdCall } from "./internal/caller.ts"
import { inFrames } from "./internal/frames.ts"
import { redoOf, reportOn, type RerunError, type RerunOptions, startCopy } from "./internal/rerun.ts"
import { eventsOf, type Recording, recordingError, type Survey, survey } from "./internal/survey.ts"
import { layOut, makeCallerAudio, type Placed } from "./internal/track.ts"

export interface Options extends RerunOptions {
  /** The quiet, with nothing pending, that ends the run. Default 3 seconds. */
  readonly quiet?: Duration.Input | undefined
  /** The run then ends as `shadow_timeout`. Default: a minute past the recording's length. */
  readonly timeout?: Duration.Input | undefined
}

const longestMs = 48 * 3_600_000

type Redo = NonNullable<ReturnType<typeof redoOf>>

const talk = <E, R>(recording: Recording<E, R>, facts: Survey, session: Session.Session, caller: Caller) => {
  const { inputRate: sampleRate = 24_000, readyAtMs = 0 } = facts
  const audioOf = makeCallerAudio(facts.callerStarts)
  const placed = Stream.map(inFrames(eventsOf(recording)), (event): ReadonlyArray<Placed<Redo>> => {
    const cue = redoOf(event, facts)
    return cue === undefined ? audioOf(event) : [{ atMs: event.sessionTimeMs, cue }]
  })
  return Stream.runForEach(layOut(Stream.flattenIterable(placed), { sampleRate, fromMs: readyAtMs }), (item) =>
    Predicate.isUint8Array(item) ? caller.queue(item) : Effect.andThen(caller.pause, item(session))
  )
}

/**
 * Sends what the caller said, typed and keyed in, with the pauses, and gives the new call's report. It ends once the model has
 * answered, nothing is pending and it has been quiet for a while.
 */
export const run = <E = never, R0 = never, const O extends Options = {}>(
  recording: Recording<E, R0>,
  given?: O & Options
): Effect.Effect<
  Report.Report,
  E | RerunError,
  Harness | VoiceProvider | Exclude<R0 | Agent.Services<O>, Scope.Scope>
> =>
  Effect.gen(function* () {
    const { quiet = 3000, timeout, ...options }: Options = given ?? {}
    const facts = yield* survey(recording, { needs: ["audio.input"] })
    if (facts.lengthMs > longestMs) {
      return yield* recordingError("TooLong", "A shadow run takes a recording of up to 48 hours")
    }
    const timeoutMs = yield* checkDuration("timeout", timeout ?? facts.lengthMs + 60_000)
    const session = yield* startCopy(facts, options, "shadowOf")
    const observing = yield* Effect.forkScoped(options.observe?.(session) ?? Stream.runDrain(session.output))
    yield* holdCall(session, {
      format: { sampleRate: facts.inputRate ?? 24_000, channels: 1 },
      pace: options.pace ?? "realtime",
      quietMs: Duration.toMillis(quiet),
      timeoutMs,
      reasons: { settled: "shadow_complete", timeout: "shadow_timeout" },
      talk: (caller) => talk(recording, facts, session, caller)
    })
    yield* Fiber.await(observing)
    return yield* reportOn(session, options.prices)
    // As in `Replay.run`.
  }).pipe(Effect.scoped) as never
