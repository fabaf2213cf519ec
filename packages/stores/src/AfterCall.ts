/**
 * A hook that runs after each call, for work such as a summary or an entry in a CRM. The store tracks which calls it
 * has not finished for, so it runs at least once for each, even if the process that held the call has died.
 */
import {
  Clock,
  type Duration,
  Effect,
  FiberSet,
  Latch,
  Layer,
  type Schema,
  type Scope,
  Semaphore,
  Stream
} from "effect"
import { EventStore, Harness, type HookContext, type SessionSummary } from "#harness"
import type { Cost, Report } from "effect-duplex/history"
import type { SessionError, StoreError } from "effect-duplex/protocol"
import { checkHook } from "./internal/afterCall/options.ts"
import { makeHookRunner } from "./internal/afterCall/runner.ts"
import { makeOwedCalls } from "./internal/afterCall/start.ts"
import { warn } from "./internal/contract.ts"
import { onEach, type Outcomes } from "./internal/retention/onEach.ts"
import * as Search from "./Search.ts"

export interface EndedCall {
  readonly sessionId: string
  /** The transcript, the tool calls, the metadata and the end, as they were stored. */
  readonly report: Report.Report
  /** The same on every try for this call. Pass it to any external action that must not happen twice. */
  readonly idempotencyKey: string
  /** The number of this try, counting from 1. */
  readonly attempt: number
  /** Aborted when the try times out, or its process stops. Pass it to `fetch` in an `async` hook. */
  readonly signal: AbortSignal
}

export interface Options<R> {
  /** The hook's result is stored as a note of this name: 1 to 128 letters, digits, hyphens or underscores. */
  readonly name: string
  /** It may give JSON of up to 256 KiB, or nothing: by an effect, by a promise or at once. A failure is tried again. */
  readonly run: (
    call: EndedCall,
    context: HookContext
  ) => Effect.Effect<unknown, unknown, R> | PromiseLike<unknown> | Schema.Json | void
  /** Makes it run for the calls that started at or after this Unix time. By default it is for those that end from now on. */
  readonly sinceMs?: number | undefined
  /** The time limit for one try. Default 1 minute. */
  readonly timeout?: Duration.Input | undefined
  /** After this many tries it has failed, until `retry` runs it. Default 12, which take about two and a half hours. */
  readonly maxAttempts?: number | undefined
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
  const harness = yield* Harness
  const hook = yield* checkHook(options, harness.store)
  const { closeMs, name, pollMs } = hook
  const slots = yield* Semaphore.make(hook.concurrency)
  const { owed, register } = makeOwedCalls(harness.store, name, yield* Clock.currentTimeMillis, hook.sinceMs)
  const { tryIfDue } = makeHookRunner(hook)
  const running = yield* FiberSet.make()
  const wake = yield* Latch.make()
  /** The calls that are being worked on, or are known not to be due before a time. */
  const notBefore = new Map<string, number>()

  const complain = (error: Error) => warn("The store failed an after-call hook", error, { hook: name })

  const work = ({ sessionId }: SessionSummary) =>
    tryIfDue(sessionId).pipe(
      Effect.tapError(complain),
      Effect.catch(() => Effect.map(Clock.currentTimeMillis, (now) => now + pollMs)),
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
    const due = yield* owed.pipe(
      Stream.filter(({ sessionId }) => !notBefore.has(sessionId)),
      Stream.take(batchSize),
      Stream.runCollect,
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

  // Before any call is taken, so that a crash cannot move the start past one. Each look at the store tries again.
  yield* Effect.catch(register, complain)
  const finish = Effect.andThen(startBatch, FiberSet.awaitEmpty(running))
  yield* Effect.addFinalizer(() => Effect.timeoutOption(Effect.interruptible(finish), closeMs))
  yield* harness.onEnded(() => wake.openUnsafe())
  yield* Effect.forkScoped(Effect.forever(watch))
})

/** Runs the hook while the layer lives, for every call that ends after the store first saw it, except made-up ones. */
export const layer = <R = never>(
  options: Options<R>
): Layer.Layer<never, SessionError, Harness | Exclude<R, Scope.Scope>> => Layer.effectDiscard(make(options))

/** The calls for which the hook has now succeeded, and those for which it has not. */
export type Retried = Outcomes

/** Gives a hook that has failed one more try, here and now: on those calls, or on all on which it has failed. */
export const retry = Effect.fnUntraced(function* <R = never>(
  options: Options<R>,
  sessionIds?: ReadonlyArray<string>
): Effect.fn.Return<Retried, SessionError | StoreError, EventStore | Exclude<R, Scope.Scope>> {
  const store = yield* EventStore
  const hook = yield* checkHook(options, store)
  yield* store.exists
  const { tryAgain } = makeHookRunner(hook)
  const failed = Search.all({ failed: true }).pipe(
    Stream.filter(({ failedNotes = [] }) => failedNotes.includes(hook.name)),
    Stream.map(({ sessionId }) => sessionId)
  )
  return yield* onEach(new Set(sessionIds ?? (yield* Stream.runCollect(failed))), tryAgain, hook.concurrency)
})
