/**
 * The primary of a server with several workers. It accepts connections and passes them on unread, so no audio goes
 * through it.
 */
import { createServer } from "node:net"
import { Clock, Deferred, Effect, Latch } from "effect"
import { ServerError } from "../../ServerError.ts"
import { bind, originOf } from "../http.ts"
import { startChild } from "./child.ts"
import { makePool } from "./pool.ts"

interface Options {
  readonly count: number
  readonly host: string
  readonly port: number
  readonly maxSessions: number | undefined
}

/** A worker that lasts this long is replaced at once. After each that does not, the wait doubles, up to as long. */
const steadyMs = 30_000

/** For a worker to suspend its calls and close its store, once the time for draining is over. */
const stopMs = 12_000

/** Starts the workers, and replaces any that exits, for the scope. It fails if one of them cannot start. */
export const startWorkers = Effect.fnUntraced(function* ({ count, host, maxSessions, port }: Options) {
  const pool = makePool(maxSessions ?? Infinity)
  const listener = yield* Effect.acquireRelease(
    bind(createServer({ pauseOnConnect: true, noDelay: true }, pool.dispatch), host, port),
    (bound) => Effect.sync(() => bound.close())
  )
  const relayHeader = `x-duplex-relay-${crypto.randomUUID()}`
  const failed = Deferred.makeUnsafe<never, ServerError>()
  const children = new Set<Effect.Success<ReturnType<typeof startChild>>>()
  const undrained = new Set<number>()
  const allDrained = Latch.makeUnsafe(true)
  const suspended: Array<string> = []
  let isStopping = false

  const onDrained = (index: number, sessionIds: ReadonlyArray<string> = []) =>
    Effect.sync(() => {
      if (isStopping) suspended.push(...sessionIds)
      if (undrained.delete(index) && undrained.size === 0) allDrained.openUnsafe()
    })

  /** One process, from its start to its exit. */
  const runOnce = Effect.fnUntraced(function* (index: number, onReady: Effect.Effect<unknown>) {
    // A worker that has drained stays, since it may be relaying a call of another.
    const drained = Effect.fnUntraced(function* (sessionIds: ReadonlyArray<string>) {
      // A signal to the whole process group may have reached the worker first.
      if (!isStopping) yield* Effect.sleep("250 millis")
      yield* Effect.andThen(onDrained(index, sessionIds), allDrained.await)
    })
    const child = yield* startChild({ index, relayHeader, maxSessions }, pool, { drained })
    children.add(child)
    undrained.add(index)
    yield* Effect.addFinalizer(() => (children.delete(child), onDrained(index)))
    const wasReady = yield* Effect.isSuccess(Effect.andThen(child.ready, onReady))
    return { wasReady, message: yield* child.exited }
  }, Effect.scoped)

  /** A replacement that cannot start is tried again for as long as other workers have calls to keep. */
  const supervise = Effect.fnUntraced(function* (index: number, started: Deferred.Deferred<void>) {
    for (let waitMs = 0; !isStopping;) {
      const startedAtMs = yield* Clock.currentTimeMillis
      const { message, wasReady } = yield* runOnce(index, Deferred.succeed(started, undefined))
      if (isStopping) return
      if (!wasReady && (pool.size() === 0 || !Deferred.isDoneUnsafe(started))) {
        return yield* Deferred.fail(failed, new ServerError({ reason: { _tag: "StartFailed" }, message }))
      }
      if ((yield* Clock.currentTimeMillis) - startedAtMs >= steadyMs) waitMs = 0
      yield* Effect.annotateLogs(Effect.logWarning("A worker is being replaced"), { cause: message, waitMs })
      yield* Effect.sleep(waitMs)
      waitMs = Math.min(2 * waitMs || 1000, steadyMs)
    }
  })

  const starts = Array.from({ length: count }, () => Deferred.makeUnsafe<void>())
  yield* Effect.forEach(starts, (started, index) => Effect.forkScoped(supervise(index, started)))
  yield* Effect.raceFirst(Effect.forEach(starts, Deferred.await), Deferred.await(failed))

  return {
    url: `${originOf(listener)}/`,
    /** Fails once no worker is left, and none can be started. */
    failed: Deferred.await(failed),
    /** Stops the workers, and gives the calls that they suspended. `drainMs` is that of their own flags, or 0 not to wait. */
    drain: Effect.fnUntraced(function* (drainMs: number) {
      isStopping = true
      allDrained.closeUnsafe()
      const all = [...children]
      for (const { kill } of all) kill(drainMs === 0 ? "SIGINT" : "SIGTERM")
      yield* Effect.timeoutOption(
        Effect.forEach(all, ({ exited }) => exited),
        drainMs + stopMs
      )
      return suspended
    })
  }
})
