import { Effect, Layer } from "effect"
import { ClusterSocket } from "effect-duplex/node"
import { messageOf } from "#common/text"
import type { Store } from "./store.ts"
import { refuse } from "./terminal.ts"

/** The database of `--store`, for `--cluster`. */
export const fleetDatabase = (location: string, { sql }: Store) =>
  sql === undefined || !location.startsWith("postgres")
    ? Effect.fail(refuse("--cluster needs --store postgres://…"))
    : Effect.succeed(Layer.succeedContext(sql))

/** Hands shadow runs to a fleet, without becoming one of its nodes. */
export const submitToFleet = Effect.fnUntraced(function* (
  location: string,
  store: Store,
  sessionIds: ReadonlyArray<string>
) {
  const database = yield* fleetDatabase(location, store)
  // The cluster's modules take a while to load, and most commands never need them.
  const [{ ClusterWorkflowEngine }, { ShadowBatch }] = yield* Effect.promise(() =>
    Promise.all([import("effect/cluster"), import("effect-duplex/cluster")])
  )
  const engine = yield* ClusterWorkflowEngine.layer.pipe(
    Layer.provide(ClusterSocket.layerClientOnly),
    Layer.provide(database),
    Layer.build,
    Effect.mapError((error) => refuse(`Cannot join the cluster: ${messageOf(error)}`))
  )
  return yield* Effect.provideContext(ShadowBatch.submit(crypto.randomUUID(), sessionIds), engine)
})
