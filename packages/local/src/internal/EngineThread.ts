/**
 * An engine in a worker thread, which answers one request at a time. `serve.ts` is the worker's side.
 */
import { Worker } from "node:worker_threads"
import { Duration, Effect, Fiber, Semaphore } from "effect"
import { ProviderError } from "effect-duplex/protocol"
import { type Peer, requirePeers } from "./peers.ts"

interface Options {
  readonly name: string
  /** The worker's compiled file, relative to this folder. */
  readonly script: string
  readonly peer: Peer
  /** How long the worker may take over one request before it counts as hung. */
  readonly deadline: Duration.Input
  /** How many requests may be unanswered at once. */
  readonly queueLimit: number
}

const loadDeadline = "2 minutes"

/** This folder in `dist`, whether this file runs from there or from source. A worker cannot load TypeScript. */
const compiled = "../../../../dist/local/src/internal/"

const failure = (reason: ProviderError["reason"]["_tag"], message: string, more?: { code?: string; cause?: unknown }) =>
  new ProviderError({ reason: { _tag: reason }, message, ...more })

/** Starts the worker and waits until its engine has loaded. The worker ends with the scope. */
export const make = Effect.fnUntraced(function* <Request, Reply>(engine: Options) {
  const { deadline, name, peer, queueLimit, script } = engine
  yield* requirePeers(name, [peer])
  const turn = yield* Semaphore.make(1)
  // Shared memory, because a busy worker reads no messages. It is 1 when nobody waits for the current request.
  const abandoned = new Int32Array(new SharedArrayBuffer(4))
  let current: Worker | undefined
  let unanswered = 0
  let closed = false

  const stop = Effect.suspend(() => {
    const worker = current
    current = undefined
    return worker === undefined ? Effect.void : Effect.promise(() => worker.terminate())
  })

  /** The worker's next message. A worker that fails to send it is stopped, and the next request starts another. */
  const receive = <Message>(worker: Worker, within: Duration.Input) =>
    Effect.callback<Message, ProviderError>((resume) => {
      const stopListening = () => worker.off("message", onMessage).off("error", onError).off("exit", onExit)
      const settle = (result: Effect.Effect<Message, ProviderError>) => {
        stopListening()
        resume(result)
      }
      const onMessage = (message: Message) => settle(Effect.succeed(message))
      const onError = (cause: unknown) =>
        settle(Effect.fail(failure("Closed", `${name} crashed: ${String(cause)}`, { cause })))
      const onExit = () => settle(Effect.fail(failure("Closed", `${name}'s thread has stopped.`)))
      worker.on("message", onMessage).on("error", onError).on("exit", onExit)
      return Effect.sync(stopListening)
    }).pipe(
      Effect.timeoutOrElse({
        duration: within,
        orElse: () => {
          const limit = Duration.format(Duration.fromInputUnsafe(within))
          return Effect.fail(failure("Timeout", `${name} did not answer within ${limit}.`))
        }
      }),
      Effect.tapError(() => stop)
    )

  const spawn = () => {
    // The process's own flags, such as --input-type, may not be valid for a worker.
    const options = { name, execArgv: [], workerData: abandoned, stdout: true, stderr: true }
    const worker = new Worker(new URL(compiled + script, import.meta.url), options)
    worker.stdout.resume()
    worker.stderr.resume()
    // Without a listener, an error between requests would end the process.
    const forget = () => {
      if (current === worker) current = undefined
    }
    current = worker.on("error", forget).on("exit", forget)
    return worker
  }

  const start = Effect.try({
    try: spawn,
    catch: (cause) => failure("ConnectFailed", `${name}'s thread could not start: ${String(cause)}`, { cause })
  }).pipe(Effect.tap((worker) => receive(worker, loadDeadline)))

  const roundTrip = Effect.fnUntraced(function* (request: Request) {
    if (closed) return yield* failure("Closed", `${name} has been shut down.`)
    const worker = current ?? (yield* start)
    worker.postMessage(request)
    return yield* receive<Reply>(worker, deadline)
  })

  /** A request that has started runs in its own fiber, so that its reply is never taken for that of the next. */
  const takeTurn = (request: Request) =>
    Effect.uninterruptibleMask((restore) =>
      Effect.gen(function* () {
        yield* restore(turn.take(1))
        Atomics.store(abandoned, 0, 0)
        let running = true
        const finish = Effect.suspend(() => {
          running = false
          return turn.release(1)
        })
        const fiber = yield* Effect.forkDetach(Effect.ensuring(roundTrip(request), finish), { startImmediately: true })
        const abandon = Effect.sync(() => running && Atomics.store(abandoned, 0, 1))
        return yield* Effect.onInterrupt(restore(Fiber.join(fiber)), () => abandon)
      })
    )

  // Stopping the worker fails the request that it has, and then each one that waits fails in its turn.
  yield* Effect.addFinalizer(() =>
    Effect.suspend(() => {
      closed = true
      return stop
    })
  )
  // An engine that cannot load the first time has a broken installation, which trying again will not mend.
  yield* Effect.catchReason(start, "ProviderError", "Closed", (_, { message, cause }) =>
    Effect.fail(failure("InvalidConfig", `${name} could not be loaded. ${message}`, { cause }))
  )

  return {
    /** Waits for its turn, then for the reply. If it is interrupted before its turn, the worker never sees it. */
    request: (request: Request): Effect.Effect<Reply, ProviderError> =>
      Effect.acquireUseRelease(
        Effect.sync(() => ++unanswered),
        (position) =>
          position > queueLimit
            ? Effect.fail(
                failure("ConnectFailed", `${name} is busy: ${queueLimit} requests are waiting.`, { code: "queue_full" })
              )
            : takeTurn(request),
        () => Effect.sync(() => unanswered--)
      )
  }
})
