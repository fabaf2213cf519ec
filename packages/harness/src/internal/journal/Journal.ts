import { Clock, Context, Effect, Exit, Result, Scope, Stream } from "effect"
import { stopwatch } from "#audio/time"
import { lastTimeOf } from "#history/frames"
import {
  type AudioChunk,
  type EventBody,
  JournalError,
  type SessionEvent,
  type StoreError
} from "effect-duplex/protocol"
import type { EventStore, LogWriter } from "../../EventStore.ts"
import type { Links } from "../../model/control.ts"
import type { EventsOptions, Stats } from "../../model/session.ts"
import { awaitOrAbandon } from "../base/deadlines.ts"
import { type Bounds, patienceOf } from "../base/limits.ts"
import { PrivateWriter } from "../privacy/privateWriter.ts"
import { SessionState } from "../state/SessionState.ts"
import { makeTelemetry, type Telemetry, type TelemetryOptions } from "../telemetry/Telemetry.ts"
import { Appender } from "./appender.ts"
import type { Backlog } from "./backlog.ts"
import type { BatchTimer } from "./batchTimer.ts"
import { Pending } from "./pending.ts"
import { makeReaders, type ReadError } from "./readers.ts"
import { Recorder } from "./recorder.ts"
import type { AudioType } from "./stretch.ts"
import { Watchers } from "./watchers.ts"

export type { Links }

/** An event that is not audio. */
export type Note = Exclude<EventBody, { type: "audio.input" | "audio.output" }>

export interface JournalOptions extends TelemetryOptions {
  readonly store: EventStore["Service"]
  readonly bounds: Bounds
  /** Whether the session continues a log that exists. */
  readonly resumes: boolean
  /** Those that the host has given for this start or resume. */
  readonly instructions: string | undefined
  /** A log that exists keeps its own of these two. */
  readonly audioRetention: "full" | "metadata"
  readonly hideCards: boolean
  readonly batchTimer: BatchTimer
  readonly backlog: Backlog
  readonly wrapWriter: (writer: LogWriter) => LogWriter
  /** Called once, when the log can take no more. */
  readonly onFailure: (error: JournalError) => void
}

/** The ordered log of one session. */
export class Journal extends Context.Service<
  Journal,
  {
    /** Follows records as they are made, ahead of the store, since a barge-in cannot wait for that. */
    readonly state: SessionState
    readonly telemetry: Telemetry
    /** Counts the log's writers from 1. */
    readonly epoch: number
    /** The session's clock. */
    readonly now: () => number
    /**
     * Numbers the event and adds it to the log. It never fails: a store failure ends the session, and shows in `flush`.
     */
    record(body: Note, links?: Links): SessionEvent
    /** Adds a frame to its side's track. It is copied, and joins the record before it if it can. `codes` are its G.711. */
    recordAudio(type: AudioType, chunk: AudioChunk, codes?: Uint8Array, syntheticSilence?: boolean): void
    /** Waits until all that was recorded is durable. It also fails if that takes too long, and the call may then go on. */
    readonly flush: Effect.Effect<void, JournalError>
    /** For what has happened anyway: a store that is away is not waited for, and that is given and is no failure. */
    readonly flushUnlessAway: Effect.Effect<JournalError | undefined, JournalError>
    /** Waits for the session time that `dueAtMs` reads from the state. It is read again when the state changes. */
    waitUntil(dueAtMs: () => number): Effect.Effect<void>
    /** `waitUntil` with no fiber, for what is seldom due. `wake` may be called inside `record`. The result calls it off. */
    onceDue(dueAtMs: () => number, wake: () => void): () => void
    /** Makes every `waitUntil` read its deadline again, after a change that made no record. */
    recheck(): void
    events(options?: EventsOptions): Stream.Stream<SessionEvent, ReadError>
    stats(): Pick<Stats, "recorded" | "stored" | "pendingAppends" | "pendingAudioBytes">
    pendingTextBytes(): number
    /** Lets readers come to their end, which is that error if the store does not have all of the log. */
    finish(unstored?: JournalError): void
  }
>()("effect-duplex/internal/Journal") {}

/** A store that hangs while opening the log is given up on. If it gets there later, the closed scope releases it. */
export const inTime = Effect.fnUntraced(function* <A, R>(open: Effect.Effect<A, StoreError, R>, timeoutMs: number) {
  const exit = yield* awaitOrAbandon(open, timeoutMs)
  const message = `The store did not open the log within ${timeoutMs} ms`
  return yield* exit ?? new JournalError({ code: "persistence_timeout", message })
})

/** A resume gets this many times as long as a start, as it reads the whole log. */
const resumePatience = 30

export const privateWriter = (store: EventStore["Service"], sessionId: string, writer: LogWriter, hideCards: boolean) =>
  new PrivateWriter(writer, (afterSequence, pcm) => store.read(sessionId, { afterSequence, pcm }), hideCards)

/** Folds a stored log into `state` and the writer that continues it, and gives its last record. */
export const recall = (
  store: EventStore["Service"],
  sessionId: string,
  state: SessionState,
  writer?: PrivateWriter,
  restore = (event: SessionEvent) => event
) =>
  Stream.runFold(
    store.read(sessionId, { pcm: false }),
    (): SessionEvent | undefined => undefined,
    (_, event) => (writer?.recall(event), state.add(restore(event)), event)
  )

/** Puts the host's instructions back where the log has them redacted. Otherwise they would seem new, and undo a handoff. */
const restoring =
  ({ rewrites }: PrivateWriter, instructions: string | undefined) =>
  (event: SessionEvent): SessionEvent => {
    const wereGiven =
      event.type === "session.started" || (event.type === "agent.changed" && event.causationId !== undefined)
    if (!wereGiven || event.redacted !== true || instructions === undefined) return event
    const real = { ...event, instructions }
    const stored = Result.getOrUndefined(Result.try(() => rewrites.preview(real)))
    return stored?.type === event.type && stored.instructions === event.instructions ? real : event
  }

/** Lets go of the log. What the store has yet to take is written when it is back. */
const release = (
  { backlog, bounds, sessionId }: JournalOptions,
  writing: Scope.Closeable,
  appender: Appender,
  pending: Pending
) => {
  const close = Scope.close(writing, Exit.void)
  backlog.logs.delete(appender)
  if (appender.failure !== undefined || pending.records === 0) return close
  const warn = Effect.annotateLogs(Effect.logError("The last records of a call were never stored"), { sessionId })
  const letGo = awaitOrAbandon(close, bounds.closeTimeout)
  return backlog.finish(
    appender.synced.pipe(
      Effect.onError(() => warn),
      Effect.ignore,
      Effect.ensuring(letGo)
    )
  )
}

export const openJournal = Effect.fnUntraced(function* (
  options: JournalOptions
): Effect.fn.Return<Journal["Service"], StoreError | JournalError, Scope.Scope> {
  const { bounds, sessionId, store, wrapWriter } = options
  const state = new SessionState(bounds.answerTimeout)
  const patienceMs = patienceOf(bounds)
  /** Holds the writer and its fiber, which outlast the session if the store is away at its end. */
  const writing = yield* Scope.make()
  let letGo = () => Scope.close(writing, Exit.void)
  yield* Effect.addFinalizer(() => letGo())
  const wrap = (given: LogWriter) => privateWriter(store, sessionId, wrapWriter(given), options.hideCards)
  const opening = options.resumes
    ? inTime(
        Effect.flatMap(Effect.map(store.takeOver(sessionId), wrap), (taken) =>
          Effect.zip(
            Effect.succeed(taken),
            recall(store, sessionId, state, taken, restoring(taken, options.instructions))
          )
        ),
        resumePatience * patienceMs
      )
    : inTime(Effect.zip(Effect.map(store.create(sessionId), wrap), Effect.undefined), patienceMs)
  const [writer, last] = yield* Scope.provide(opening, writing)

  const clock = yield* Clock.Clock
  const elapsed = yield* stopwatch
  // The session's clock never goes back, whatever the wall clock did between two writers.
  const sinceMs = last
    ? Math.max(lastTimeOf(last), last.sessionTimeMs + clock.currentTimeMillisUnsafe() - last.recordedAtMs)
    : 0
  const now = sinceMs === 0 ? elapsed : () => sinceMs + elapsed()

  const audioRetention = state.agent.started?.audioRetention ?? options.audioRetention
  const pending = new Pending(options.backlog)
  const readers = makeReaders({ ...options, audioRetention }, writer, pending, () => appender.hurry())
  const telemetry = yield* makeTelemetry(options, state)
  const appender: Appender = yield* Appender.make({
    sessionId,
    writer,
    bounds,
    now,
    keepsAudio: audioRetention === "full",
    batchTimer: options.batchTimer,
    backlog: options.backlog,
    pending,
    followers: readers.followers,
    onStored(batch) {
      telemetry.stored(now() - (batch[0]?.sessionTimeMs ?? 0))
      readers.publish(batch)
    },
    onFailure(error) {
      options.onFailure(error)
      readers.finish(Exit.fail(error))
    }
  }).pipe(Scope.provide(writing))
  options.backlog.logs.add(appender)
  letGo = () => release(options, writing, appender, pending)
  const watchers = yield* Watchers.make(now)
  const { epoch } = writer
  return new Recorder({ sessionId, epoch, clock, now, state, telemetry, pending, appender, readers, watchers })
})
