/**
 * A server as one of several workers: it gets its connections from the primary, and answers for all of them.
 */
import type { AddressInfo } from "node:net"
import { Cause, Context, Effect, Exit, Scope } from "effect"
import { Harness, type Session, Switchboard } from "effect-duplex"
import type { Channel } from "effect-duplex/bridge"
import { StoreError } from "effect-duplex/protocol"
import * as PrometheusMetrics from "effect/observability/PrometheusMetrics"
import { Workers } from "#bridge/workers"
import { messageOf } from "#common/text"
import { type StartFailure, type StartFailures } from "#console/startFailures"
import { sessionError } from "#protocol/checks"
import { carryOut } from "#stores/remoteCalls"
import type { AppServer } from "../options.ts"
import { connect } from "./ipc.ts"
import { allCalls, oneCall, type PrimaryMethods, type Settings, variable, type WorkerMethods } from "./protocol.ts"
import { relaying } from "./relay.ts"
import { makeSwitchboard } from "./switchboard.ts"

/** Set while a server runs as a worker. */
export const Worker = Context.Reference<Settings | undefined>("effect-duplex/server/Worker", {
  defaultValue: () => undefined
})

/** For a worker whose primary has died to suspend its calls. */
const orphanMs = 5000

/** Runs a server as a worker, if a primary started this process. It is then the primary that reports a failure. */
export const asWorkerIfForked = <E, R>(server: Effect.Effect<void, E, R>) =>
  Effect.suspend(() => {
    const settings = process.env[variable]
    if (settings === undefined || process.send === undefined) return server
    delete process.env[variable]
    if (!process.connected) return Effect.void
    process.once("disconnect", () => {
      process.emit("SIGINT")
      Effect.runFork(Effect.map(Effect.sleep(orphanMs), () => process.exit(1)))
    })
    return Effect.catchCause(Effect.provideService(server, Worker, JSON.parse(settings)), (cause) =>
      Effect.ignore(connect<PrimaryMethods>(process, {})("failed", messageOf(Cause.squash(cause))))
    )
  })

interface Parts {
  readonly http: AppServer
  readonly health: Effect.Effect<string>
  readonly failures: StartFailures
}

/** Gives what stands in for this process's own services and answers. Connections come once `ready` has run. */
export const join = Effect.fnUntraced(function* (
  { maxSessions = Infinity, relayHeader }: Settings,
  { failures, health, http }: Parts
) {
  const [harness, local, context] = [yield* Harness, yield* Switchboard, yield* Effect.context()]
  const ask = connect<PrimaryMethods>(process, {
    serve: (socket) =>
      Effect.sync(() => socket && http.emit("connection", Object.assign(socket, { allowHalfOpen: true }))),
    health: () => Effect.provideContext(health, context),
    hasRoom: () => harness.hasRoom,
    metrics: () => Effect.sync(() => PrometheusMetrics.formatUnsafe(context)),
    sessions: () => Effect.orDie(local.sessions),
    send: (sessionId, command) => Effect.provideContext(carryOut(local, sessionId, command), context),
    startFailed: (attempt, failure) => Effect.sync(() => failures.set(attempt, failure))
  } satisfies WorkerMethods)
  /** Without its primary, a worker is about to exit. */
  const or = <A>(asking: Effect.Effect<A, unknown>, fallback: A) => Effect.orElseSucceed(asking, () => fallback)

  const claim = (key: string, max: number) =>
    Effect.acquireRelease(or(ask("claim", key, max), false), (isClaimed) =>
      isClaimed ? Effect.forkDetach(Effect.ignore(ask("release", key)), { startImmediately: true }) : Effect.void
    )

  const admit = Effect.fnUntraced(function* <E, R>(sessionId: string, open: Effect.Effect<Session.Session, E, R>) {
    const claims = yield* Scope.fork(yield* Effect.scope)
    if (!(yield* Scope.provide(claim(allCalls, maxSessions), claims))) {
      return yield* sessionError("AtCapacity", `${maxSessions} sessions are live, which is the limit (maxSessions)`)
    }
    // On a database, a second worker could take the call from the first. The caller's next try is relayed there.
    if (!(yield* Scope.provide(claim(oneCall(sessionId), 1), claims))) {
      return yield* new StoreError({ reason: { _tag: "WriterAlive" }, message: `A worker has ${sessionId} already` })
    }
    const session = yield* open
    yield* Effect.forkScoped(Effect.andThen(session.awaitEnd, Effect.uninterruptible(Scope.close(claims, Exit.void))))
    return session
  })

  const find = (sessionId: string | undefined) =>
    Effect.flatMap(harness.hasRoom, (hasRoom) =>
      hasRoom && sessionId === undefined ? Effect.undefined : or(ask("route", sessionId, hasRoom), undefined)
    )

  return {
    services: Context.make(Switchboard, makeSwitchboard(harness, local, ask)).pipe(
      Context.add(Workers, { ...(yield* Workers), admit, claim }),
      Context.add(Harness, {
        ...harness,
        hasRoom: or(ask("hasRoom"), false),
        drain: (timeout) => Effect.tap(harness.drain(timeout), (left) => Effect.ignore(ask("drained", left)))
      })
    ),
    health: or(ask("health"), "draining"),
    metrics: Effect.orDie(ask("metrics")),
    shareFailure: (attempt: string, failure: StartFailure) =>
      void Effect.runFork(Effect.ignore(ask("startFailed", attempt, failure))),
    relaying: (route: Channel.Route) => relaying(route, relayHeader, find),
    ready: Effect.suspend(() => Effect.ignore(ask("ready", (http.address() as AddressInfo).port)))
  }
})
