import { Config, Context, Deferred, type Duration, Effect, Exit, Layer, Metric, Scope } from "effect"
import { type SessionError, StoreError } from "effect-duplex/protocol"
import { givenResampler } from "#audio/converter"
import { withFullSpans, withPrivateSpans } from "#common/spans"
import { isFailure } from "#history/failed"
import { EventStore } from "./EventStore.ts"
import { makeSweep } from "./internal/session/sweepAbandoned.ts"
import { logFailure } from "./internal/session/logFailure.ts"
import { Ending, suspended } from "./internal/session/ending.ts"
import { checkCount, checkDuration, checkKeys, invalid, sessionError } from "#protocol/checks"
import { type Host, runSession } from "./internal/session/runSession.ts"
import { defaultBounds, resolveBounds } from "./internal/base/limits.ts"
import { makeLoopWatch } from "./internal/base/loopWatch.ts"
import { Timers } from "./internal/base/timer.ts"
import { Backlog } from "./internal/journal/backlog.ts"
import { makeBatchTimer } from "./internal/journal/batchTimer.ts"
import { makePlan } from "./internal/session/checkOptions.ts"
import { sessionsActive } from "./internal/telemetry/metrics.ts"
import type { Limits } from "./Limits.ts"
import type { Options, Session, SessionEnd, StartError } from "./model/session.ts"
import type { Tool } from "./Tool.ts"
import { VoiceProvider } from "./VoiceProvider.ts"

export interface HarnessOptions {
  /** Sessions that may be live at once. One more is refused with `AtCapacity`. Default 1,000. */
  readonly maxSessions?: number | undefined
  /** `metadata` logs the timing and size of audio, but not the audio. Default `full`. */
  readonly audioRetention?: "full" | "metadata" | undefined
  /** With `false`, payment cards are stored like any other words. Default true. */
  readonly hideCards?: boolean | undefined
  /** A session that has had no writer and no record for this long is ended as `abandoned`. Default 10 minutes. */
  readonly abandonAfter?: Duration.Input | undefined
  /**
   * How often the store is searched for abandoned sessions. With `Infinity`, call `harness.sweep` yourself. Default 1
   * minute.
   */
  readonly sweepEvery?: Duration.Input | undefined
  /** Whether spans hold what was said, the arguments and results of tools, URLs and errors' messages. Default false. */
  readonly traceContent?: boolean | undefined
  /** Is told of each session that ends with an error, or over a fault. By default, that is one line in Effect's log. */
  readonly onFailure?: ((sessionId: string, end: SessionEnd) => Effect.Effect<unknown, unknown>) | undefined
  /** For every session that does not set its own. */
  readonly limits?: Partial<Limits> | undefined
}

interface Supervised {
  readonly ending: Ending
  readonly started: Deferred.Deferred<Session, StartError>
  session: Session | undefined
}

const revoke = (ending: Ending, reason = "owner_revoked") =>
  Effect.suspend(() => {
    ending.request({ reason, by: "harness" })
    return Effect.exit(Deferred.await(ending.over))
  })

const make = Effect.fnUntraced(function* (options: HarnessOptions) {
  yield* checkKeys(
    options,
    "maxSessions audioRetention hideCards abandonAfter sweepEvery traceContent onFailure limits".split(" ")
  )
  const store = yield* EventStore
  if (store.encryption === undefined && (yield* Effect.isSuccess(Config.Redacted("DUPLEX_ENCRYPTION_KEY")))) {
    return yield* invalid("DUPLEX_ENCRYPTION_KEY is set, and this store would not use it: wrap it in Encryption.layer")
  }
  const defaults = yield* resolveBounds(defaultBounds, options.limits)
  const maxSessions = yield* checkCount("maxSessions", options.maxSessions ?? 1000, 1)
  const retention = options.audioRetention ?? "full"
  if (retention !== "full" && retention !== "metadata") {
    return yield* invalid('audioRetention must be "full" or "metadata"')
  }
  const supervised = new Map<string, Supervised>()
  const withTimers = Effect.provideService(Timers, new WeakMap())
  const host: Host = {
    store,
    audioRetention: retention,
    hideCards: options.hideCards !== false,
    traceContent: options.traceContent === true,
    resampler: yield* givenResampler,
    batchTimer: yield* withTimers(makeBatchTimer),
    backlog: yield* Backlog.make
  }
  const loop = yield* withTimers(makeLoopWatch(() => supervised.size))
  const endListeners = new Set<() => void>()
  const tellOfEnd = Effect.sync(() => endListeners.forEach((listener) => listener()))
  // The hook must not hold up the session's end.
  const tellOfFailure = (sessionId: string, end: SessionEnd) =>
    Effect.suspend(() => (options.onFailure ?? logFailure)(sessionId, end)).pipe(
      Effect.ignoreCause({ log: "Warn" }),
      Effect.forkDetach({ startImmediately: true })
    )
  yield* Metric.modify(sessionsActive, 0)
  let shutDown = false
  let draining = false

  yield* Effect.addFinalizer(() => {
    shutDown = true
    return Effect.forEach([...supervised.values()], ({ ending }) => revoke(ending), { concurrency: "unbounded" })
  })

  const refusal = (sessionId: string, resumes = false) => {
    if (shutDown) return sessionError("Ended", "The harness has shut down")
    if (draining) return sessionError("Draining", "The harness is draining, and takes no new session")
    if (supervised.has(sessionId)) {
      return new StoreError({ reason: { _tag: "AlreadyExists" }, message: `The session ${sessionId} already exists` })
    }
    if (!resumes && host.backlog.isBehind()) {
      return sessionError("AtCapacity", "The store is behind with the live calls")
    }
    if (supervised.size < maxSessions) return undefined
    return sessionError("AtCapacity", `${supervised.size} sessions are live, which is the limit (maxSessions)`)
  }

  const onOver = Effect.fnUntraced(function* (
    sessionId: string,
    { ending, started }: Supervised,
    exit: Exit.Exit<SessionEnd, StartError>,
    owned: Scope.Closeable
  ) {
    supervised.delete(sessionId)
    yield* tellOfEnd
    if (Exit.isSuccess(exit) && (exit.value.error !== undefined || isFailure(exit.value.reason))) {
      yield* tellOfFailure(sessionId, exit.value)
    }
    yield* Deferred.complete(ending.over, Effect.orDie(exit))
    yield* Deferred.complete(
      started,
      Effect.flatMap(exit, (end) =>
        Effect.fail(end.error ?? sessionError("Ended", `The session ended as it started: ${end.reason}`))
      )
    )
    // An owner that outlives many calls must not collect a finalizer for each.
    yield* Scope.close(owned, Exit.void)
  })

  const start = Effect.fnUntraced(function* (given: Options<ReadonlyArray<Tool>, never>, resumes = false) {
    const provider = yield* VoiceProvider
    const plan = yield* makePlan(given, provider, defaults, resumes)
    const { sessionId } = plan
    const ending = new Ending(sessionId)
    const started = Deferred.makeUnsafe<Session, StartError>()
    const entry: Supervised = { ending, started, session: undefined }

    return yield* Effect.uninterruptibleMask((restore) =>
      Effect.gen(function* () {
        const owner = yield* Effect.scope
        const refused = refusal(sessionId, resumes)
        if (refused !== undefined) return yield* refused
        supervised.set(sessionId, entry)
        loop.watch()
        const owned = Scope.forkUnsafe(owner)
        yield* runSession(plan, host, ending, (session) => {
          entry.session = session
          Deferred.doneUnsafe(started, Exit.succeed(session))
        }).pipe(
          withTimers,
          Effect.onExit((exit) => onOver(sessionId, entry, exit, owned)),
          Effect.ignore,
          Effect.forkDetach
        )
        // A resume that is called off leaves the call as it found it, for another try.
        const giveUp = revoke(ending, resumes ? suspended : undefined)
        yield* Scope.addFinalizer(
          owned,
          Effect.suspend(() => (entry.session === undefined ? giveUp : revoke(ending)))
        )
        return yield* Effect.onInterrupt(restore(Deferred.await(started)), () => giveUp)
      })
    )
  })

  const abandonMs = yield* checkDuration("abandonAfter", options.abandonAfter ?? "10 minutes")
  const sweep = Effect.tap(makeSweep(store, abandonMs), (ended) =>
    Effect.forEach(ended, (id) => Effect.andThen(tellOfEnd, tellOfFailure(id, { reason: "abandoned", by: "harness" })))
  )
  const sweepEvery = yield* checkDuration("sweepEvery", options.sweepEvery ?? "1 minute")
  if (sweepEvery < Infinity) {
    yield* Effect.forkScoped(Effect.forever(Effect.delay(Effect.ignore(sweep, { log: "Warn" }), sweepEvery)))
  }

  const drain = Effect.fnUntraced(function* (timeout: Duration.Input) {
    draining = true
    const all = (each: (ending: Ending) => Effect.Effect<unknown>) =>
      Effect.forEach([...supervised.values()], ({ ending }) => each(ending), {
        concurrency: "unbounded",
        discard: true
      })
    yield* Effect.timeoutOption(
      Effect.andThen(
        all((ending) => Effect.exit(Deferred.await(ending.over))),
        host.backlog.finished
      ),
      timeout
    )
    const left = [...supervised.keys()]
    yield* all((ending) => revoke(ending, suspended))
    return left
  })

  return Harness.of({
    store,
    sweep,
    drain,
    isDraining: Effect.sync(() => draining),
    maxSessions,
    hasRoom: Effect.sync(() => refusal("") === undefined && !loop.isBehind()),
    isOverloaded: Effect.sync(() => loop.isBehind() || host.backlog.isBehind()),
    "~start": (given, resumes) =>
      start(given, resumes).pipe(
        Effect.withSpan(resumes ? "Session.resume" : "Session.start", {}, { captureStackTrace: false }),
        host.traceContent ? withFullSpans : withPrivateSpans
      ),
    onEnded: (listener) =>
      Effect.acquireRelease(
        Effect.sync(() => void endListeners.add(listener)),
        () => Effect.sync(() => endListeners.delete(listener))
      ),
    sessions: Effect.sync(() => [...supervised.values()].flatMap(({ session }) => session ?? []))
  })
})

/** Supervises sessions: it lists them, caps their number, and closes them when its layer is released. */
export class Harness extends Context.Service<
  Harness,
  {
    readonly store: EventStore["Service"]
    /** Not public: use `Session.start` or `Session.resume`. */
    readonly "~start": (
      options: Options<ReadonlyArray<Tool>, never>,
      resumes?: boolean
    ) => Effect.Effect<Session, StartError, VoiceProvider | Scope.Scope>
    /** Calls back, for the scope, whenever this harness may have ended a log. */
    readonly onEnded: (listener: () => void) => Effect.Effect<void, never, Scope.Scope>
    /**
     * Refuses new sessions, and gives the live ones until the timeout to end. The rest are suspended, for
     * `Session.resume`, and their ids are the result. It must run before their scopes close.
     */
    readonly drain: (timeout: Duration.Input) => Effect.Effect<ReadonlyArray<string>>
    readonly isDraining: Effect.Effect<boolean>
    /** How many sessions may be live at once. */
    readonly maxSessions: number
    /** Whether a new caller should be taken: the harness is not draining, overloaded or at `maxSessions`. */
    readonly hasRoom: Effect.Effect<boolean>
    /** Whether the event loop or the store is falling behind with the calls that are live. */
    readonly isOverloaded: Effect.Effect<boolean>
    /** Ends the store's abandoned sessions now, and gives their ids. */
    readonly sweep: Effect.Effect<ReadonlyArray<string>, StoreError>
    /** The sessions that have started and are not over. */
    readonly sessions: Effect.Effect<ReadonlyArray<Session>>
  }
>()("effect-duplex/Harness") {
  /** Uses the `Resampler` that it is given, and otherwise the default one. It fails if a limit is not valid. */
  static readonly layer = (options: HarnessOptions = {}): Layer.Layer<Harness, SessionError, EventStore> =>
    Layer.effect(Harness, make(options))
}
