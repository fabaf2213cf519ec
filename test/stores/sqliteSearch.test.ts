import { join } from "node:path"
import { describe, it } from "@effect/vitest"
import { Effect, Layer } from "effect"
import { SqlStore } from "effect-duplex/stores"
import { tempDirectory } from "../support/files.ts"
import { noteChecks, searchChecks } from "./searchChecks.ts"

const open = Effect.fnUntraced(function* (filename, readonly = false) {
  const { SqliteClient } = yield* Effect.promise(() => import("@effect/sql-sqlite-node"))
  return yield* Layer.build(Layer.provideMerge(Layer.fresh(SqlStore.layer), SqliteClient.layer({ filename, readonly })))
})

const database = Effect.map(tempDirectory, (directory) => join(directory, "calls.db"))

describe.runIf(process.getBuiltinModule("node:sqlite"))("SQLite", () => {
  for (const { name, run } of [...searchChecks, ...noteChecks]) {
    it.live(name, () => Effect.flatMap(Effect.flatMap(database, open), (store) => Effect.provideContext(run, store)))
  }
})
