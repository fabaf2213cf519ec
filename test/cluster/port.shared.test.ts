// The cluster's port, for a peer that has no access to the database.
import { once } from "node:events"
import * as net from "node:net"
import * as tls from "node:tls"
import { NodeClusterSocket } from "@effect/platform-node"
import { expect, layer } from "@effect/vitest"
import { Context, Deferred, Effect, Exit, Fiber, Layer, Option, Schema } from "effect"
import { Session } from "effect-duplex"
import { DurableTask, Fleet } from "effect-duplex/cluster"
import { ClusterSocket } from "effect-duplex/node"
import { FakeProvider, waitForEvent } from "effect-duplex/testkit"
import {
  ClusterSchema,
  ClusterWorkflowEngine,
  Entity,
  EntityAddress,
  Envelope,
  Message,
  MessageStorage,
  Runner,
  RunnerAddress,
  Runners,
  RunnerStorage,
  ShardId,
  ShardingConfig
} from "effect/cluster"
import { Headers } from "effect/http"
import { Rpc } from "effect/rpc"
import { SqlClient } from "effect/sql"
import { Workflow } from "effect/workflow"
import { closedUrl } from "../node/loopback.ts"
import { pgClient, postgres } from "../support/postgres.ts"

const Server = Context.Service("Server")
const host = "127.0.0.1"

const ours = (port) => ClusterSocket.layer({ host, port })
const effects = (port) =>
  NodeClusterSocket.layer({
    storage: "sql",
    shardingConfig: { ...Fleet.shardingConfig, runnerAddress: Option.some(RunnerAddress.make(host, port)) }
  })

const join = Effect.fnUntraced(function* (cluster, given?) {
  const url = given ?? (yield* (yield* Server).database)
  const [port, ran] = [Number(new URL(yield* closedUrl).port), []]
  const task = DurableTask.make("refund", {
    description: "",
    parameters: Schema.Struct({ order: Schema.String }),
    run: ({ order }) => Effect.sync(() => ran.push(order))
  })
  const services = yield* Layer.merge(task.layer, FakeProvider.layer()).pipe(
    Layer.provideMerge(Fleet.layer({ node: `${port}` })),
    Layer.provideMerge(cluster(port)),
    Layer.provideMerge(pgClient(url)),
    Layer.fresh,
    Layer.build
  )
  const refund = Effect.gen(function* () {
    const session = yield* Session.start({ tools: [task.tool] })
    yield* (yield* (yield* FakeProvider).latest).emit({
      type: "tool.requested",
      call: { callId: "c", name: "refund", arguments: { order: "own" } }
    })
    yield* waitForEvent(session, "task.completed")
  }).pipe(Effect.provideContext(services))
  return { url, port, ran, refund, services, get: (key) => Context.get(services, key) }
})

/** Sends the task's request straight to the node, with nothing in the node's database. */
const askFromOutside = (port, isPersisted) => {
  const run = Rpc.make("run", {
    payload: { sessionId: Schema.String, callId: Schema.String, parameters: Schema.Json },
    success: Workflow.Result({ success: Schema.Json, error: Schema.String })
  }).annotate(ClusterSchema.Persisted, isPersisted)
  const node = Runner.make({ address: RunnerAddress.make(host, port), groups: ["default"], weight: 1 })
  const known = Layer.effect(
    RunnerStorage.RunnerStorage,
    Effect.tap(RunnerStorage.makeMemory, (storage) => storage.register(node, true))
  )
  return Entity.make("Workflow/effect-duplex/task/refund", [run]).client.pipe(
    Effect.flatMap((at) => at("outside").run({ sessionId: "a", callId: "b", parameters: { order: "foreign" } })),
    Effect.timeout("2 seconds"),
    Effect.exit,
    Effect.provide(
      Layer.fresh(
        Layer.provide(NodeClusterSocket.layer({ clientOnly: true, storage: "byo" }), [
          known,
          Layer.provide(MessageStorage.layerMemory, ShardingConfig.layerDefaults)
        ])
      )
    )
  )
}

const closeOf = (socket) =>
  Effect.promise(
    () =>
      new Promise((resolve) =>
        socket
          .on("error", () => {})
          .on("close", resolve)
          .resume()
      )
  )

layer(Layer.effect(Server, postgres), { excludeTestServices: true, timeout: "1 minute" })(
  "the cluster's port",
  (it) => {
    for (const [name, cluster] of Object.entries({ "ClusterSocket.layer": ours, "Effect's own layer": effects })) {
      it.effect(`with ${name}, a call's task runs and an outsider's does not`, () =>
        Effect.gen(function* () {
          const { port, ran, refund } = yield* join(cluster)
          yield* refund
          const exits = yield* Effect.forEach([false, true], (isPersisted) => askFromOutside(port, isPersisted), {
            concurrency: 2
          })
          expect([exits.some(Exit.isSuccess), ran]).toEqual([false, ["own"]])
        })
      )
    }

    it.effect(
      "nodes that start together share one secret, which they do not send, and another database's node is refused",
      () =>
        Effect.gen(function* () {
          const url = yield* (yield* Server).database
          const [a, b, stranger] = yield* Effect.all([join(ours, url), join(ours, url), join(ours)], { concurrency: 3 })
          const seen = []
          const tap = net.createServer((near) => {
            const far = net.connect(b.port, host)
            for (const side of [near, far]) side.on("data", (data) => seen.push(data)).on("error", () => {})
            near.pipe(far).pipe(near)
          })
          yield* Effect.acquireRelease(
            Effect.promise(() => once(tap.listen(0, host), "listening")),
            () => Effect.sync(() => tap.close())
          )
          const ping = (from, port) =>
            Effect.isSuccess(
              Effect.timeout(from.get(Runners.Runners).ping(RunnerAddress.make(host, port)), "3 seconds")
            )
          expect([yield* ping(a, tap.address().port), yield* ping(stranger, b.port)]).toEqual([true, false])
          const secrets = yield* a.get(SqlClient.SqlClient)`SELECT secret FROM duplex_cluster_secret`
          expect([secrets.length, seen.length > 0, Buffer.concat(seen).includes(secrets[0].secret)]).toEqual([
            1,
            true,
            false
          ])
        })
    )

    it.effect(
      "with Effect's own layer, a node gets a workflow's result from the database, and nobody over the port",
      () =>
        Effect.gen(function* () {
          const { get, port, services } = yield* join(effects)
          const [began, gate] = [yield* Deferred.make(), yield* Deferred.make()]
          const payload = { id: Schema.String }
          const slow = Workflow.make("slow", { payload, success: Schema.String, idempotencyKey: ({ id }) => id })
          const work = () =>
            Effect.as(Effect.andThen(Deferred.succeed(began, undefined), Deferred.await(gate)), "private")
          yield* Effect.provideContext(Layer.build(slow.toLayer(work)), services)
          const client = NodeClusterSocket.layer({
            clientOnly: true,
            storage: "sql",
            shardingConfig: Fleet.shardingConfig
          })
          const sql = get(SqlClient.SqlClient)
          const peer = yield* Layer.build(
            Layer.fresh(
              Layer.provide(
                Layer.provideMerge(ClusterWorkflowEngine.layer, client),
                Layer.succeed(SqlClient.SqlClient, sql)
              )
            )
          )
          const result = yield* Effect.forkChild(Effect.provideContext(slow.execute({ id: "a" }), peer))
          yield* Deferred.await(began)

          // The worst case: the outsider has guessed the request's id and its address.
          const [row] = yield* sql`SELECT id::text, entity_id, shard_id FROM cluster_messages WHERE tag = 'run'`
          const rpc = Rpc.make("run", { payload, success: Schema.Unknown }).annotate(ClusterSchema.Persisted, true)
          const address = EntityAddress.make({
            entityType: "Workflow/slow",
            entityId: row.entity_id,
            shardId: ShardId.fromString(row.shard_id)
          })
          const envelope = Envelope.makeRequest({
            requestId: BigInt(row.id),
            address,
            tag: "run",
            payload: { id: "a" },
            headers: Headers.empty
          })
          const replies = []
          const message = new Message.OutgoingRequest({
            envelope,
            rpc,
            annotations: rpc.annotations,
            context: Context.empty(),
            lastReceivedReply: Option.none(),
            respond: (reply) => Effect.sync(() => replies.push(reply))
          })
          const asking = Context.get(peer, Runners.Runners).send({ address: RunnerAddress.make(host, port), message })
          const refusal = yield* Effect.flip(Effect.timeout(asking, "10 seconds"))
          yield* Deferred.succeed(gate, undefined)
          expect([refusal._tag, yield* Fiber.join(result), replies]).toEqual([
            "EntityNotAssignedToRunner",
            "private",
            []
          ])
        })
    )

    it.effect("drops a peer that is silent, dribbles, floods or has the wrong key", () =>
      Effect.gen(function* () {
        const { port } = yield* join(ours)
        const [silent, slow, flood] = [1, 2, 3].map(() => net.connect(port, host))
        // The start of a handshake record of 16,000 bytes.
        slow.write(Buffer.from([22, 3, 1, 0x3e, 0x80]))
        yield* Effect.forkScoped(
          Effect.forever(
            Effect.delay(
              Effect.sync(() => slow.write("a")),
              200
            )
          )
        )
        flood.write(Buffer.alloc(1 << 24))
        let isSecure = false
        const pskCallback = () => ({ identity: "effect-duplex", psk: Buffer.alloc(72) })
        const wrong = tls.connect(
          { host, port, pskCallback, ciphers: "PSK", checkServerIdentity() {} },
          () => (isSecure = true)
        )
        yield* Effect.timeout(Effect.forEach([silent, slow, flood, wrong], closeOf, { concurrency: 4 }), "20 seconds")
        expect(isSecure).toBe(false)
      })
    )
  }
)
