/**
 * The cluster's sockets, over TLS with a pre-shared key. Each side proves that it has the key without sending it.
 */
import * as NodeCrypto from "@effect/platform-node/NodeCrypto"
import * as NodeSocket from "@effect/platform-node/NodeSocket"
import * as NodeSocketServer from "@effect/platform-node/NodeSocketServer"
import { Context, Effect, Layer, Option, Redacted } from "effect"
import { Fleet } from "effect-duplex/cluster"
import {
  RunnerAddress,
  RunnerHealth,
  Runners,
  ShardingConfig,
  SocketRunner,
  SqlMessageStorage,
  SqlRunnerStorage
} from "effect/cluster"
import { RpcClient, RpcSerialization } from "effect/rpc"
import { Socket, SocketServer } from "effect/socket"
import * as SqlClient from "effect/sql/SqlClient"
import type { Options } from "../ClusterSocket.ts"

class Secret extends Context.Service<Secret, Redacted.Redacted<Buffer>>()("effect-duplex/node/ClusterSocket/Secret") {}

/** Any number will do that nothing else in the database locks on. */
const secretLock = 1_685_418_117

/** The first node has the database make the secret, so no statement that may be logged holds it. */
const layerSecret = Layer.effect(
  Secret,
  Effect.gen(function* () {
    const sql = yield* SqlClient.SqlClient
    const [row] = yield* sql.withTransaction(
      Effect.gen(function* () {
        yield* sql`SELECT 1 FROM (SELECT pg_advisory_xact_lock(${secretLock})) AS locked`
        yield* sql`CREATE TABLE IF NOT EXISTS duplex_cluster_secret (secret TEXT NOT NULL CHECK (length(secret) BETWEEN 32 AND 256))`
        yield* sql`INSERT INTO duplex_cluster_secret SELECT gen_random_uuid()::text || gen_random_uuid()::text
          WHERE NOT EXISTS (SELECT 1 FROM duplex_cluster_secret)`
        return yield* sql<{ secret: string }>`SELECT secret FROM duplex_cluster_secret ORDER BY secret`
      })
    )
    return row === undefined
      ? yield* Effect.die("The cluster's secret cannot be read")
      : Redacted.make(Buffer.from(row.secret))
  })
)

/** TLS 1.3 would let a server show a certificate in place of the key. This suite has no certificates. */
const onlyPreSharedKey = {
  ciphers: "ECDHE-PSK-CHACHA20-POLY1305",
  minVersion: "TLSv1.2",
  maxVersion: "TLSv1.2"
} as const

/** A peer that has not proved itself by then is dropped, however it spaces its bytes. */
const handshakeTimeout = 3000

const layerServer = Layer.effect(
  SocketServer.SocketServer,
  Effect.gen(function* () {
    const secret = yield* Secret
    const { runnerAddress, runnerListenAddress } = yield* ShardingConfig.ShardingConfig
    const { host, port } = Option.getOrThrow(Option.orElse(runnerListenAddress, () => runnerAddress))
    return yield* NodeSocketServer.makeTls({
      ...onlyPreSharedKey,
      host,
      port,
      handshakeTimeout,
      pskCallback: () => Redacted.value(secret)
    })
  })
)

const layerProtocol = Layer.effect(
  Runners.RpcClientProtocol,
  Effect.gen(function* () {
    const secret = yield* Secret
    const serialization = yield* RpcSerialization.RpcSerialization
    const connect = ({ host, port }: RunnerAddress.RunnerAddress) =>
      NodeSocket.makeTls({
        ...onlyPreSharedKey,
        host,
        port,
        openTimeout: handshakeTimeout,
        pskCallback: () => ({ identity: "effect-duplex", psk: Redacted.value(secret) }),
        checkServerIdentity: () => undefined
      })
    return {
      codecFor: serialization.codecFor,
      make: (address) =>
        RpcClient.makeProtocolSocket().pipe(
          Effect.provideServiceEffect(Socket.Socket, connect(address)),
          Effect.provideService(RpcSerialization.RpcSerialization, serialization)
        )
    }
  })
)

const inDatabase =
  (config: Options["shardingConfig"]) =>
  <A, E, R>(runner: Layer.Layer<A, E, R>) =>
    runner.pipe(
      Layer.provide(layerProtocol),
      Layer.provideMerge(Layer.provide(SqlMessageStorage.layer, NodeCrypto.layerDigest)),
      Layer.provide(SqlRunnerStorage.layer),
      Layer.provide([
        layerSecret,
        ShardingConfig.layerFromEnv({ ...Fleet.shardingConfig, ...config }),
        RpcSerialization.layerSchemaBinary()
      ]),
      Layer.merge(Layer.succeed(Fleet.PortIsAuthenticated, true))
    )

export const layerNode = ({ host, port, shardingConfig }: Options) =>
  SocketRunner.layer.pipe(
    Layer.provide([layerServer, Layer.provide(RunnerHealth.layerPing, Runners.layerRpc)]),
    inDatabase({ ...shardingConfig, runnerAddress: Option.some(RunnerAddress.make(host, port)) })
  )

export const layerClient = inDatabase({})(SocketRunner.layerClientOnly)
