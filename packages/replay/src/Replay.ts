/**
 * Replays a recorded call with no vendor: the model's recorded output drives your current tools and policy.
 */
import { Deferred, Effect, Fiber, type Scope, Stream, Struct } from "effect"
import { type Agent, type Harness, type HostEvent, type Session, VoiceProvider } from "effect-duplex"
import type { Report } from "effect-duplex/history"
import type { SessionEvent } from "effect-duplex/protocol"
import { toStored } from "#protocol/samples"
import { inFrames, soundOf } from "./internal/frames.ts"
import { makePlayer } from "./internal/player.ts"
import { redoOf, reportOn, type RerunError, type RerunOptions, startCopy } from "./internal/rerun.ts"
import { eventsOf, type Recording, type Survey, survey } from "./internal/survey.ts"

export type Options = RerunOptions

/** So much is played at once before the log gets to catch up. A record counts as 5 KB, and its audio on top of that. */
const [burstBytes, recordBytes] = [1_000_000, 5000]

const endsTask = (event: SessionEvent) => /^task\.(completed|failed|cancelled)$/.test(event.type)

/** Waits until the tasks of a call have settled and the model has been told. */
const awaitTasks = Effect.fnUntraced(function* (session: Session.Session, callId: string) {
  const { recorded: afterSequence } = yield* session.stats
  if ((yield* session.tasks).some((task) => task.callId === callId)) {
    yield* Stream.runHead(
      Stream.filter(session.events({ afterSequence }), (event) => endsTask(event) && event.correlationId === callId)
    )
  }
  yield* Effect.andThen(session.flush, Effect.replicateEffect(Effect.yieldNow, 10))
})

/** The host's half of a record. */
const hostPart = (session: Session.Session, event: SessionEvent, facts: Survey, sendsAudio: boolean) => {
  switch (event.type) {
    case "audio.input": {
      const data = soundOf(event.chunk)
      return sendsAudio && data !== undefined && event.syntheticSilence !== true
        ? session.sendAudio({ ...event.chunk, data: toStored(event.chunk, data), encoding: event.chunk.law })
        : undefined
    }
    case "playout.progress":
    case "playout.range":
      return session.reportPlayout(event)
    case "guardrail.tripped":
    case "plugin.recorded":
    case "plugin.failed":
    // The host's audio is played with the model's, so the records about it are only copied.
    case "host.speech_started":
    case "host.speech_ended":
    case "floor.protected":
    case "floor.opened":
    case "caller.prompted":
    // A replay has no phone line.
    case "phone.connected":
    case "phone.requested":
    case "phone.settled":
      return Effect.sync(() =>
        session.control.record(event as HostEvent, Struct.pick(event, ["correlationId", "causationId"]))
      )
    case "recording.paused":
      return session.pauseRecording(Struct.pick(event, ["name", "words"]))
    case "recording.resumed":
      return session.resumeRecording({ name: event.name })
    case "task.completed":
    case "task.failed":
      return awaitTasks(session, event.callId)
    case "task.cancelled":
      return event.reason === "session_closed" || event.reason === "withdrawn"
        ? undefined
        : Effect.ignore(session.cancelTask(event.taskId, event.reason))
    default:
      return redoOf(event, facts)?.(session)
  }
}

/**
 * Plays both halves of a recording through a new session, and gives its report. Where the model waited for a tool or a
 * task, the replay waits for today's.
 */
export const run = <E = never, R0 = never, const O extends Options = {}>(
  recording: Recording<E, R0>,
  given?: O & Options
): Effect.Effect<
  Report.Report,
  E | RerunError,
  Harness | R0 | Exclude<Agent.Services<O>, VoiceProvider | Scope.Scope>
> =>
  Effect.gen(function* () {
    const options: Options = given ?? {}
    const facts = yield* survey(recording, { needs: ["audio.output"] })
    const started = yield* Deferred.make<Session.Session>()
    // A continuous model's input goes through the pacer, which cannot be hurried.
    const sendsAudio = options.pace !== "instant" || facts.started.capabilities.inputCadence !== "continuous"
    const events = Stream.provideContext(eventsOf(recording), yield* Effect.context<R0>())
    let unflushed = 0
    const player = makePlayer(options.pace === "instant" ? events : inFrames(events), facts, {
      pace: options.pace,
      before: Effect.fnUntraced(function* (event) {
        const session = yield* Deferred.await(started)
        yield* hostPart(session, event, facts, sendsAudio) ?? Effect.void
        unflushed += recordBytes + ("chunk" in event ? event.chunk.byteLength : 0)
        if (options.pace !== "instant" || unflushed < burstBytes) return
        unflushed = 0
        yield* session.flush
      })
    })
    const session = yield* Effect.provideService(startCopy(facts, options, "replayOf"), VoiceProvider, player)
    const observing = yield* Effect.forkScoped(options.observe?.(session) ?? Stream.runDrain(session.output))
    yield* Deferred.succeed(started, session)
    yield* Effect.andThen(session.awaitEnd, Fiber.await(observing))
    return yield* reportOn(session, options.prices)
    // The cast is needed because the compiler cannot merge nested `Exclude`s over generic services.
  }).pipe(Effect.scoped) as never
