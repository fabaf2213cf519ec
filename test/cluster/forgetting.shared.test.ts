import { NodeClusterSocket } from "@effect/platform-node"
import { expect, layer } from "@effect/vitest"
import { Context, Deferred, Effect, Layer, Option, Schema } from "effect"
import { EventStore, Harness, Session } from "effect-duplex"
import { DurableTask, Fleet, ShadowBatch } from "effect-duplex/cluster"
import { SqlStore } from "effect-duplex/stores"
import { FakeProvider, waitForEvent } from "effect-duplex/testkit"
import { RunnerAddress } from "effect/cluster"
import { SqlClient } from "effect/sql"
import { Activity, DurableClock } from "effect/workflow"
import { closedUrl } from "../node/loopback.ts"
import { newKey, withKey } from "../privacy/encryptionChecks.ts"
import { checkErasing, plant } from "../support/marker.ts"
import { pgClient, postgres } from "../support/postgres.ts"
import { eventually } from "../support/server.ts"

const Server = Context.Service("ForgettingServer")

/** A fleet of one node, with a task whose first step returns its `secret`, and which then waits as `waits` says. */
const fleet = Effect.gen(function* () {
  const url = yield* (yield* Server).database
  const gate = yield* Deferred.make()
  const step = (name, execute) => Activity.make({ name, success: Schema.String, execute })
  const task = DurableTask.make("pay", {
    description: "Pays",
    parameters: Schema.Struct({ secret: Schema.String, waits: Schema.String, sessionId: Schema.String }),
    run: Effect.fnUntraced(function* ({ secret, waits }) {
      yield* step("first", Effect.succeed(`${secret}-first`))
      if (waits === "gate") yield* Deferred.await(gate)
      if (waits === "clock") yield* DurableClock.sleep({ name: "nap", duration: "1 hour" })
      return yield* step("last", Effect.succeed(`${secret}-last`))
    })
  })
  const runnerAddress = Option.some(RunnerAddress.make("127.0.0.1", Number(new URL(yield* closedUrl).port)))
  const shardingConfig = { ...Fleet.shardingConfig, runnerAddress }
  const shadows = ShadowBatch.layer(() => Effect.fail(new Error("No model")))
  const node = yield* Layer.build(
    Layer.mergeAll(task.layer, shadows, FakeProvider.layer()).pipe(
      Layer.provideMerge(Fleet.layer({ node: "one" })),
      Layer.provide(NodeClusterSocket.layer({ storage: "sql", shardingConfig })),
      Layer.provide(pgClient(url)),
      Layer.fresh
    )
  )
  const plain = yield* Layer.build(Layer.provideMerge(Layer.fresh(SqlStore.layer), pgClient(url)))
  const sql = Context.get(plain, SqlClient.SqlClient)
  const holds = (text) =>
    Effect.map(sql`SELECT payload FROM cluster_messages UNION ALL SELECT payload FROM cluster_replies`, (rows) =>
      rows.some(({ payload }) => payload?.includes(text))
    )
  const call = Effect.fnUntraced(function* (id, waits, sessionId = "none") {
    const session = yield* Effect.provideContext(Session.start({ id, tools: [task.tool] }), node)
    const request = { callId: "c", name: "pay", arguments: { sessionId, secret: `secret-${id}`, waits } }
    yield* (yield* Context.get(node, FakeProvider).latest).emit({ type: "tool.requested", call: request })
    yield* waits === "no" ? waitForEvent(session, "task.completed") : eventually(holds(`secret-${id}-first`))
    return session
  })
  const lacks = (text) => Effect.map(holds(text), (is) => !is)
  return { node, gate, sql, task, call, holds, lacks, store: Context.get(plain, EventStore) }
})

layer(Layer.effect(Server, postgres), { excludeTestServices: true, timeout: "1 minute" })(
  "the cluster's tables",
  (it) => {
    it.effect("lose the tasks and shadow runs of a deleted call, and no other's", () =>
      Effect.gen(function* () {
        const { call, holds, node, sql, store } = yield* fleet
        yield* (yield* call("a_1", "clock", "ax1")).close()
        yield* (yield* call("ax1", "clock", "a_1")).close()
        const runs = yield* Effect.provideContext(ShadowBatch.submit("batch", ["a_1", "ax1"]), node)
        yield* Effect.forEach(runs, Effect.flip)
        const count = Effect.map(
          sql`SELECT 1 FROM cluster_messages UNION ALL SELECT 1 FROM cluster_replies`,
          (rows) => rows.length
        )
        yield* eventually(Effect.map(count, (rows) => rows === 14))
        yield* store.remove("a_1")
        expect([yield* holds("secret-a_1"), yield* holds("secret-ax1"), yield* count]).toEqual([false, true, 7])
        yield* store.remove("ax1")
        expect(yield* count).toBe(0)
      })
    )

    it.effect("hold nothing of an erased person, and neither does any other table", () =>
      Effect.gen(function* () {
        const { holds, node, sql, task } = yield* fleet
        const plantOne = Effect.fnUntraced(function* (name) {
          const request = { sessionId: "none", secret: `${name}-durable`, waits: "clock" }
          const call = (model) =>
            Effect.andThen(
              model.emit({ type: "tool.requested", call: { callId: "c", name: "pay", arguments: request } }),
              eventually(holds(`${name}-durable-first`))
            )
          const planted = yield* plant(name, { tool: task.tool, call })
          yield* Effect.forEach(yield* ShadowBatch.submit(name.slice(0, 3), [planted.ids[0]]), Effect.flip)
          // As a node leaves it that dies while it sends one.
          const command = JSON.stringify({ type: "text", text: `${name}-command` })
          yield* sql`INSERT INTO duplex_commands VALUES (${name}, ${planted.ids[0]}, ${command}, NULL, ${Date.now()})`
          return planted
        })
        const dump = Effect.gen(function* () {
          const tables = yield* sql`SELECT tablename FROM pg_tables WHERE schemaname = 'public'`
          const rows = yield* Effect.forEach(tables, ({ tablename }) => sql`SELECT t::text FROM ${sql(tablename)} t`)
          return JSON.stringify(rows)
        })
        yield* Effect.provideContext(checkErasing(dump, plantOne), node)
        expect(yield* dump).toMatch(/^(?=.*bobkahn-command)(?=.*bobkahn-durable-first)/)
      })
    )

    it.effect("hold no words of an encrypted call, whose task and commands work as ever", () =>
      Effect.gen(function* () {
        const { gate, node, sql, task } = yield* fleet
        const session = yield* Effect.provideContext(Session.start({ id: "a", tools: [task.tool] }), node)
        const request = { callId: "c", name: "pay", arguments: { sessionId: "", secret: "Quill", waits: "gate" } }
        yield* (yield* Context.get(node, FakeProvider).latest).emit({ type: "tool.requested", call: request })
        const payloads = Effect.map(
          sql`SELECT payload FROM cluster_messages UNION ALL SELECT payload FROM cluster_replies`,
          JSON.stringify
        )
        yield* eventually(Effect.map(payloads, (text) => text.match(/~sealed /g)?.length === 2))
        yield* Deferred.succeed(gate, undefined)
        expect((yield* waitForEvent(session, "task.completed")).result).toBe("Quill-last")
        expect(yield* payloads).not.toMatch(/Quill/)

        const { seal, unseal } = Context.get(node, EventStore).encryption
        const command = yield* seal("a", JSON.stringify({ type: "text", text: "Quill" }))
        yield* sql`INSERT INTO duplex_commands VALUES ('1', 'a', ${command}, NULL, ${Date.now()})`
        expect([command.includes("Quill"), (yield* waitForEvent(session, "message.input")).text]).toEqual([
          false,
          "Quill"
        ])
        const outcome = Effect.map(sql`SELECT outcome FROM duplex_commands`, ([row]) => row.outcome)
        yield* eventually(outcome)
        expect([(yield* outcome).startsWith("~sealed "), yield* unseal("a", yield* outcome)]).toEqual([true, "null"])
      }).pipe(Effect.provide(withKey(newKey())))
    )

    it.effect("keep a task only while it runs, or a call may still ask for its result", () =>
      Effect.gen(function* () {
        const { call, gate, holds, lacks, node, sql, store } = yield* fleet
        yield* (yield* call("sleeping", "clock")).close()
        yield* call("live", "no")
        yield* (yield* call("closed", "gate")).close()
        yield* Effect.andThen((yield* call("deleted", "gate")).close(), store.remove("deleted"))
        yield* Effect.andThen(call("suspended", "gate"), Context.get(node, Harness).drain(0))
        yield* Deferred.succeed(gate, undefined)
        yield* eventually(holds("secret-suspended-last"))
        for (const id of ["live", "closed", "deleted"]) yield* eventually(lacks(`secret-${id}`))
        expect([yield* holds("secret-sleeping"), yield* holds("secret-suspended-last")]).toEqual([true, true])
        expect(yield* sql`SELECT DISTINCT entity_id FROM cluster_messages`).toHaveLength(2)
      })
    )
  }
)
