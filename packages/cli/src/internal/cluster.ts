import { createServer, type AddressInfo } from "node:net"
import { type Context, Effect, Layer } from "effect"
import { ClusterSocket } from "effect-duplex/node"
import type { SqlClient } from "effect/sql"
import { messageOf } from "#common/text"
import { CommandError } from "./terminal.ts"

type Sql = Context.Context<SqlClient.SqlClient> | undefined

/** The cluster's modules take a while to load, and most commands never need them. */
const load = Effect.fnUntraced(function* (location: string, sql: Sql) {
  if (sql === undefined || !location.startsWith("postgres")) {
    return yield* new CommandError({ message: "--cluster needs --store postgres://…" })
  }
  const [engine, fleet] = yield* Effect.promise(() =>
    Promise.all([import("effect/cluster"), import("effect-duplex/cluster")])
  )
  const explain = Effect.mapError(
    (error: unknown) => new CommandError({ message: `Cannot join the cluster: ${messageOf(error)}` })
  )
  const build = <A, E>(layer: Layer.Layer<A, E, SqlClient.SqlClient>) =>
    explain(Effect.provideContext(Layer.build(layer), sql))
  return { build, ...engine, ...fleet }
})

const freePort = Effect.callback<number>((resume) => {
  const probe = createServer().listen(0, "127.0.0.1", () => {
    const { port } = probe.address() as AddressInfo
    probe.close(() => resume(Effect.succeed(port)))
  })
})

/** Joins the fleet as a node, for the scope. */
export const joinFleet = Effect.fnUntraced(function* (
  location: string,
  sql: Sql,
  address: string | undefined,
  options: Omit<import("effect-duplex/cluster").Fleet.Options, "node">
) {
  const { build, Fleet, ShadowBatch } = yield* load(location, sql)
  const node = address ?? `127.0.0.1:${yield* freePort}`
  const [, host, port] = /^(.+):(\d{1,5})$/.exec(node) ?? []
  if (host === undefined) return yield* new CommandError({ message: "--cluster-address takes HOST:PORT" })
  const services = yield* build(
    Layer.provide(Fleet.layer({ ...options, node }), ClusterSocket.layer({ host, port: Number(port) }))
  )
  return { services, node, ShadowBatch }
})

/** Hands shadow runs to a fleet, without becoming one of its nodes. */
export const submitToFleet = Effect.fnUntraced(function* (
  location: string,
  sql: Sql,
  sessionIds: ReadonlyArray<string>
) {
  const { build, ClusterWorkflowEngine, ShadowBatch } = yield* load(location, sql)
  return yield* Effect.provideContext(
    ShadowBatch.submit(crypto.randomUUID(), sessionIds),
    yield* build(Layer.provide(ClusterWorkflowEngine.layer, ClusterSocket.layerClientOnly))
  )
})
