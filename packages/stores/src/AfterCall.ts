/**
 * A hook that runs after each call, for work such as a summary or an entry in a CRM. The store tracks which calls it
 * has not finished for, so it runs at least once for each, even if the process that held the call has died.
 */
import { Clock, type Duration, Effect, FiberSet, Latch, Layer, Schema, type Scope, Semaphore, Stream } from "effect"
import { EventStore, Harness, type SessionSummary } from "effect-duplex"
import type { Cost, Report } from "effect-duplex/history"
import { type SessionError, SessionId } from "effect-duplex/protocol"
import { invalid } from "#harness/base/errors"
import { checkCount, checkDuration } from "#harness/base/limits"
import { makeHookRunner } from "./internal/hookRunner.ts"
import * as Search from "./Search.ts"

export interface Call {
  readonly sessionId: string
  /** The transcript, the tool calls, the metadata and the end, as they were stored. */
  readonly report: Report.Report
  /** The same on every try for this call. Pass it to any external action that must not happen twice. */
  readonly idempotencyKey: string
  /** The number of this try, counting from 1. */
  readonly attempt: number
}

export interface Options<R> {
  /** The hook's result is stored as a note of this name: 1 to 128 letters, digits, hyphens or underscores. */
  readonly name: string
  /** It may return JSON of up to 256 KiB, or nothing. If it fails, it is tried again until it succeeds. */
  readonly run: (call: Call) => Effect.Effect<unknown, unknown, R>
  /** Skips calls that started before this Unix time. By default the hook also runs for calls already in the store. */
  readonly sinceMs?: number | undefined
  /** The time limit for one try. Default 1 minute. */
  readonly timeout?: Duration.Input | undefined
  /** How many run at once in this process. Default 4. */
  readonly concurrency?: number | undefined
  /** How often the store is asked for calls that other processes have left. Default 30 seconds. */
  readonly pollEvery?: Duration.Input | undefined
  /** How long the layer's release waits for what is due. Default 10 seconds. */
  readonly closeTimeout?: Duration.Input | undefined
  /** For the report's cost. */
  readonly prices?: Cost.Prices | undefined
}

/** How many calls are taken from the store at a time. A call that has just ended waits behind no more than these. */
const batchSize = 32

const make = Effect.fnUntraced(function* <R>(options: Options<R>) {
  const { name, sinceMs } = options
  const harness = yield* Harness
  const { notes } = harness.store
  if (!Schema.is(SessionId)(name)) return yield* invalid("A hook's name has 1 to 128 letters, digits, - or _")
  if (!Number.isFinite(sinceMs ?? 0)) return yield* invalid("sinceMs must be a number")
  if (notes === undefined) return yield* invalid("An after-call hook needs a store that keeps notes")
  const timeoutMs = yield* checkDuration("timeout", options.timeout ?? "1 minute")
  if (timeoutMs === Infinity) return yield* invalid("timeout must be finite: a crashed try is repeated after it")
  const pollMs = yield* checkDuration("pollEvery", options.pollEvery ?? "30 seconds")
  const closeMs = yield* checkDuration("closeTimeout", options.closeTimeout ?? "10 seconds")
  const slots = yield* Semaphore.make(yield* checkCount("concurrency", options.concurrency ?? 4, 1))

  const tryOnce = makeHookRunner({ ...options, timeoutMs, notes, read: harness.store.read })
  const running = yield* FiberSet.make()
  const wake = yield* Latch.make()
  /** The calls that are being worked on, or are known not to be due before a time. */
  const notBefore = new Map<string, number>()

  const complain = (error: Error) =>
    Effect.annotateLogs(Effect.logWarning("The store failed an after-call hook"), { hook: name, cause: error.message })

  const work = ({ sessionId }: SessionSummary) =>
    tryOnce(sessionId).pipe(
      Effect.catch((error) =>
        Effect.andThen(
          complain(error),
          Effect.map(Clock.currentTimeMillis, (now) => now + pollMs)
        )
      ),
      Effect.map((dueAtMs) => {
        if (dueAtMs === undefined) return notBefore.delete(sessionId)
        notBefore.set(sessionId, dueAtMs)
        return wake.openUnsafe()
      }),
      Effect.ensuring(slots.release(1))
    )

  /** Starts a batch of what is due, and says whether there may be more. */
  const startBatch = Effect.gen(function* () {
    const now = yield* Clock.currentTimeMillis
    for (const [sessionId, dueAtMs] of notBefore) if (dueAtMs <= now) notBefore.delete(sessionId)
    const due = yield* Search.all({ awaitsNote: name, sinceMs }).pipe(
      Stream.filter(({ sessionId }) => !notBefore.has(sessionId)),
      Stream.take(batchSize),
      Stream.runCollect,
      Effect.provideService(EventStore, harness.store),
      Effect.catch((error) => Effect.as(complain(error), []))
    )
    for (const call of due) {
      yield* slots.take(1)
      notBefore.set(call.sessionId, Infinity)
      yield* FiberSet.run(running, Effect.interruptible(work(call)))
    }
    return due.length === batchSize
  })

  const watch = Effect.gen(function* () {
    wake.closeUnsafe()
    if (yield* startBatch) return
    const now = yield* Clock.currentTimeMillis
    const nextMs = [...notBefore.values()].reduce((soonest, dueAtMs) => Math.min(soonest, dueAtMs - now), pollMs)
    yield* Effect.timeoutOption(wake.await, Math.max(0, nextMs))
  })

  const finish = Effect.andThen(startBatch, FiberSet.awaitEmpty(running))
  yield* Effect.addFinalizer(() => Effect.timeoutOption(Effect.interruptible(finish), closeMs))
  yield* harness["~onEnded"](() => wake.openUnsafe())
  yield* Effect.forkScoped(Effect.forever(watch))
})

/** Runs the hook while the layer lives, for every call that has ended, except replays and shadow runs. */
export const layer = <R = never>(
  options: Options<R>
): Layer.Layer<never, SessionError, Harness | Exclude<R, Scope.Scope>> =>
  Layer.effectDiscard(make({ ...options, run: (call) => Effect.scoped(options.run(call)) }))
