/**
 * Effect Cluster for a fleet, stored in PostgreSQL. Its port admits only those who can read that database.
 */
import { type Config, Effect, Layer } from "effect"
import type { MessageStorage, Runners, Sharding, ShardingConfig } from "effect/cluster"
import type { SocketServer } from "effect/socket"
import type { SqlClient, SqlError } from "effect/sql"

export interface Options {
  /** Where the other nodes reach this one. It listens there too, unless `shardingConfig` has a `runnerListenAddress`. */
  readonly host: string
  readonly port: number
  /** Changes to `Fleet.shardingConfig`. */
  readonly shardingConfig?: Partial<ShardingConfig.ShardingConfig["Service"]> | undefined
}

type Cluster<E> = Layer.Layer<
  Sharding.Sharding | Runners.Runners | MessageStorage.MessageStorage,
  Config.ConfigError | SqlError.SqlError | E,
  SqlClient.SqlClient
>

/** The cluster's modules take a while to load, and most programs never need them. */
const load = Effect.promise(() => import("./internal/clusterSocket.ts"))

/** A node, to provide to `Fleet.layer`. */
export const layer = (options: Options): Cluster<SocketServer.SocketServerError> =>
  Layer.unwrap(Effect.map(load, ({ layerNode }) => layerNode(options)))

/** For a process that hands work to the fleet, as with `ShadowBatch.submit`. It opens no port. */
export const layerClientOnly: Cluster<never> = Layer.unwrap(Effect.map(load, ({ layerClient }) => layerClient))
