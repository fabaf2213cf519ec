import { expect, layer } from "@effect/vitest"
import { Context, Effect, Layer } from "effect"
import { SqlStore } from "effect-duplex/stores"
import { SqlClient } from "effect/sql"
import { pgClient, postgres } from "../support/postgres.ts"
import { ended, found, said, writeLog } from "../support/search.ts"
import { sqlIndexChecks } from "./sqlIndexChecks.ts"

const Server = Context.Service("SearchServer")

const open = (url) => Layer.build(Layer.provideMerge(Layer.fresh(SqlStore.layer), pgClient(url)))

const execute = (url, ...statements) =>
  Effect.provide(
    SqlClient.SqlClient.use((sql) => Effect.forEach(statements, (text) => sql.unsafe(text))),
    pgClient(url),
    { local: true }
  )

/** A database, and its URL for each of three roles that are no superusers. */
const database = Effect.gen(function* () {
  const url = yield* (yield* Server).database
  const roleOf = (kind) => `${new URL(url).pathname.slice(1)}_${kind}`
  yield* execute(
    url,
    ...["owner", "reader", "writer"].map((kind) => `CREATE ROLE ${roleOf(kind)} LOGIN`),
    `GRANT CREATE ON SCHEMA public TO ${roleOf("owner")}`,
    `GRANT pg_read_all_data TO ${roleOf("reader")}`,
    `ALTER ROLE ${roleOf("reader")} SET default_transaction_read_only = on`
  )
  return (kind) => url.replace("duplex@", `${roleOf(kind)}@`)
})

layer(Layer.effect(Server, postgres), { excludeTestServices: true, timeout: "1 minute" })("PostgreSQL", (it) => {
  for (const { name, run } of sqlIndexChecks) {
    it.effect(name, () =>
      Effect.flatMap(database, (urlOf) => run((options) => open(urlOf(options?.readonly ? "reader" : "owner"))))
    )
  }

  it.effect("indexes the calls of a role that has rights to the logs' tables alone", () =>
    Effect.gen(function* () {
      const urlOf = yield* database
      const owner = yield* open(urlOf("owner"))
      yield* execute(
        urlOf("owner"),
        "GRANT ALL ON duplex_sessions, duplex_events, duplex_marks, duplex_migrations TO PUBLIC"
      )
      const writer = yield* open(urlOf("writer"))
      yield* Effect.provideContext(writeLog("a", {}, said("one"), ended()), writer)
      expect(yield* Effect.provideContext(found({ text: "one" }), owner)).toEqual(["a"])
    })
  )

  it.effect("gives processes that index at once the same, whole answer", () =>
    Effect.gen(function* () {
      const urlOf = yield* database
      const stores = yield* Effect.replicateEffect(open(urlOf("owner")), 3, { concurrency: 3 })
      const ids = Array.from({ length: 60 }, (_, n) => `call-${99 - n}`)
      const write = (id) => writeLog(id, {}, said("one"), ended())
      yield* Effect.provideContext(Effect.forEach(ids, write, { concurrency: 4 }), stores[0])
      const search = (store) => Effect.provideContext(found({ text: "one" }), store)
      expect(yield* Effect.forEach(stores, search, { concurrency: 3 })).toEqual([ids, ids, ids])
    })
  )
})
