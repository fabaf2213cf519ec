/**
 * The life of one worker's process, as the primary sees it.
 */
import { fork } from "node:child_process"
import { Deferred, Effect, Exit } from "effect"
import { connect } from "./ipc.ts"
import type { Member, Pool } from "./pool.ts"
import { type PrimaryMethods, type Settings, variable, type WorkerMethods } from "./protocol.ts"

/** Runs this process's own command again, as a worker. It is in the pool from when it is ready until it exits. */
export const startChild = Effect.fnUntraced(function* (
  settings: Settings,
  pool: Pool,
  own: Pick<PrimaryMethods, "drained">
) {
  const [script = "", ...args] = process.argv.slice(1)
  const ready = Deferred.makeUnsafe<void>()
  const exited = Deferred.makeUnsafe<string>()
  let failure: string | undefined
  // Workers that export telemetry as one instance would overwrite each other's series.
  const attributes = [`service.instance.id=${crypto.randomUUID()}`, process.env.OTEL_RESOURCE_ATTRIBUTES]
  const env = {
    ...process.env,
    [variable]: JSON.stringify(settings),
    OTEL_RESOURCE_ATTRIBUTES: [...attributes, `duplex.worker=${settings.index}`].filter(Boolean).join()
  }
  const child = yield* Effect.acquireRelease(
    Effect.sync(() => fork(script, args, { env, serialization: "advanced" })),
    (started) =>
      Effect.andThen(
        Effect.sync(() => started.kill("SIGKILL")),
        Deferred.await(exited)
      )
  )
  const onExit = (why: string) => Deferred.doneUnsafe(exited, Exit.succeed(failure ?? why))
  child.on("error", ({ message }) => onExit(`A worker cannot be started: ${message}`))
  child.on("exit", (code, signal) => onExit(`A worker exited with ${signal ?? `code ${code}`}`))

  const member: Omit<Member, "ask"> = {
    counts: new Map(),
    port: 0,
    state: "open",
    newConnections: 0,
    metrics: ""
  }
  const ask = connect<WorkerMethods>(child, {
    ...pool.methodsFor(member),
    ...own,
    ready: (port) => Effect.suspend(() => ((member.port = port), Effect.asVoid(Deferred.succeed(ready, undefined)))),
    failed: (message) => Effect.sync(() => void (failure = message))
  } satisfies PrimaryMethods)

  const inPool = Effect.andThen(Deferred.await(ready), pool.keep(Object.assign(member, { ask })))
  yield* Effect.forkScoped(Effect.raceFirst(inPool, Deferred.await(exited)))
  return {
    kill: (signal: NodeJS.Signals) => void child.kill(signal),
    /** Gives why it exited. */
    exited: Deferred.await(exited),
    /** Fails with why it did not start. */
    ready: Effect.raceFirst(Deferred.await(ready), Effect.flip(Deferred.await(exited)))
  }
})
