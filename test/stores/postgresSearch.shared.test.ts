import { layer } from "@effect/vitest"
import { Context, Effect, Layer } from "effect"
import { SqlStore } from "effect-duplex/stores"
import { pgClient, postgres } from "../support/postgres.ts"
import { noteChecks, searchChecks } from "./searchChecks.ts"

const Server = Context.Service("SearchServer")

const database = Effect.flatMap(Effect.service(Server), (server) => server.database)
const open = (url) => Layer.build(Layer.provideMerge(Layer.fresh(SqlStore.layer), pgClient(url)))

layer(Layer.effect(Server, postgres), { excludeTestServices: true, timeout: "1 minute" })("PostgreSQL", (it) => {
  for (const { name, run } of [...searchChecks, ...noteChecks]) {
    it.effect(name, () => Effect.flatMap(Effect.flatMap(database, open), (store) => Effect.provideContext(run, store)))
  }
})
