/**
 * What a server's calls run on: a harness with its store, alone or as a node of a fleet.
 */
import { type AddressInfo, createServer } from "node:net"
import { type Context, Effect, Layer } from "effect"
import { type Agent, EventStore, Harness, Switchboard } from "effect-duplex"
import { ClusterSocket } from "effect-duplex/node"
import { Shadow } from "effect-duplex/replay"
import { Retention } from "effect-duplex/stores"
import { checkPrune } from "#stores/retention/options"
import { invalidConfig, type Options } from "./options.ts"

const freePort = Effect.callback<number>((resume) => {
  const probe = createServer().listen(0, "127.0.0.1", () => {
    const { port } = probe.address() as AddressInfo
    probe.close(() => resume(Effect.succeed(port)))
  })
})

const retaining = Effect.fnUntraced(function* (retention: Options["retention"]) {
  if (retention !== undefined) {
    yield* checkPrune(retention)
    const prune = Effect.ignore(Retention.enforce(retention), { log: "Warn" })
    yield* Effect.forkScoped(Effect.forever(Effect.delay(prune, "1 minute")))
  }
  const finish = Effect.ignore(Retention.finishErasures, { log: "Warn" })
  yield* Effect.forkScoped(Effect.forever(Effect.andThen(finish, Effect.sleep("1 minute"))))
})

const alone = Effect.fnUntraced(function* ({ harness, retention, store }: Options) {
  const logs = store ?? Layer.effect(EventStore, Effect.service(EventStore))
  const core = Layer.merge(Switchboard.layer, Layer.effectDiscard(retaining(retention))).pipe(
    Layer.provideMerge(Harness.layer(harness)),
    Layer.provideMerge(logs)
  )
  return { services: yield* Layer.build(core), node: undefined, shadowing: () => Layer.empty }
})

const inFleet = Effect.fnUntraced(function* (
  { harness, retention }: Options,
  { address, database }: NonNullable<Options["fleet"]>
) {
  const node = address ?? `127.0.0.1:${yield* freePort}`
  const [, host, port] = /^(.+):(\d{1,5})$/.exec(node) ?? []
  if (host === undefined) return yield* invalidConfig(`A node's address is HOST:PORT, and not ${node}`)
  // The cluster's modules take a while to load, and most servers never need them.
  const { Fleet, ShadowBatch } = yield* Effect.promise(() => import("effect-duplex/cluster"))
  const layer = Fleet.layer({ ...harness, node, retention }).pipe(
    Layer.provide(ClusterSocket.layer({ host, port: Number(port) })),
    Layer.provide(database)
  )
  const shadowing = (agent: Agent.Agent) =>
    ShadowBatch.layer((recording) => Shadow.run(recording, { ...agent, liveTools: false }))
  return { services: yield* Layer.build(layer), node, shadowing }
})

interface Core {
  readonly services: Context.Context<Harness>
  readonly node: string | undefined
  /** The node's share of the fleet's shadow runs. */
  readonly shadowing: (agent: Agent.Agent) => Layer.Layer<never, never, unknown>
}

export const openCore = (options: Options): Effect.Effect<Core, unknown, unknown> =>
  options.fleet === undefined ? alone(options) : inFleet(options, options.fleet)
