import { readdirSync, readFileSync, statSync, writeFileSync } from "node:fs"
import { dirname, join } from "node:path"
import { describe, expect, it } from "@effect/vitest"
import { Effect, Layer } from "effect"
import { EventStore } from "effect-duplex"
import { Retention, SqlStore } from "effect-duplex/stores"
import { SqlClient } from "effect/sql"
import { tempDirectory } from "../support/files.ts"
import { ended, found, openLog, said, writeLog } from "../support/search.ts"
import { audioOf, sqlIndexChecks } from "./sqlIndexChecks.ts"

const sqlite = process.getBuiltinModule("node:sqlite")

const open = Effect.fnUntraced(function* (filename, options) {
  const { SqliteClient } = yield* Effect.promise(() => import("@effect/sql-sqlite-node"))
  const client = SqliteClient.layer({ filename, ...options })
  return yield* Layer.build(Layer.provideMerge(Layer.fresh(SqlStore.layer), client))
})

const database = Effect.map(tempDirectory, (directory) => join(directory, "calls.db"))

const isInFiles = (filename, text) =>
  readdirSync(dirname(filename)).some((name) =>
    readFileSync(join(dirname(filename), name), "latin1")
      .toUpperCase()
      .includes(text.toUpperCase())
  )

const withStore = (options, body) => () =>
  Effect.gen(function* () {
    const filename = yield* database
    yield* Effect.provideContext(
      Effect.gen(() => body(filename)),
      yield* open(filename, options)
    )
  })

describe.runIf(sqlite)("SQLite", () => {
  it.live(
    "rewrites a large file for an erase, which fails while a call is live",
    withStore({ disableWAL: true }, function* () {
      const sql = yield* SqlClient.SqlClient
      yield* sql`CREATE TABLE ballast AS SELECT zeroblob(270000000) AS bytes`
      yield* writeLog("a", { metadata: { id: 1 } }, said("x".repeat(100_000)), ended())
      const erase = Retention.erase({ metadata: { id: 1 } })
      const refused = yield* Effect.scoped(Effect.andThen(openLog("live", {}), Effect.flip(erase)))
      expect(refused.message).toMatch(/deleted: 1 of 1.*while a call is live/)
      yield* erase
      expect(yield* sql`PRAGMA freelist_count`).toEqual([{ freelist_count: 0 }])
    }),
    120_000
  )

  it.effect("keeps its files from other users, also those of a database that was open to them", () =>
    Effect.gen(function* () {
      const filename = yield* database
      writeFileSync(filename, "", { mode: 0o644 })
      yield* Effect.provideContext(writeLog("a", {}, ended()), yield* open(filename))
      const modes = ["", "-wal", "-shm"].map((suffix) => statSync(filename + suffix).mode & 0o777)
      expect(modes).toEqual([0o600, 0o600, 0o600])
    })
  )

  for (const { name, run } of sqlIndexChecks) {
    it.live(name, () => Effect.flatMap(database, (filename) => run((options) => open(filename, options))))
  }

  it.live(
    "has no trace in its files of what was stripped or deleted, even of copies that an earlier release left",
    withStore({}, function* (filename) {
      const [store, sql] = [yield* EventStore, yield* SqlClient.SqlClient]
      yield* sql`PRAGMA secure_delete = OFF`
      const add = yield* openLog("the-id", { metadata: { name: "the-metadata" } }, said("the-words"))
      yield* add(audioOf(Buffer.from("the-sound!".repeat(2000))), ended())
      yield* store.notes.write("the-id", { name: "crm", version: 1, attempts: 1, value: "the-note" })
      yield* Effect.andThen(writeLog("other", {}, said("stays"), ended()), found({}))
      yield* sql`UPDATE duplex_events SET record = record || ' '`
      yield* sql`PRAGMA secure_delete = ON`
      const markers = ["the-sound", "the-id", "the-metadata", "the-words", "the-note"]
      const left = () => markers.filter((marker) => isInFiles(filename, marker))
      expect(left()).toEqual(markers)
      yield* store.strip("the-id")
      expect(left()).toEqual(markers.slice(1))
      yield* store.remove("the-id")
      expect([left(), yield* found({ text: "stays" })]).toEqual([[], ["other"]])
    })
  )

  it.live(
    "says so when a reader keeps deleted bytes in its files, and removes them when asked again",
    withStore({ busyTimeout: 10 }, function* (filename) {
      const store = yield* EventStore
      yield* writeLog("a", {}, said("the-words"), ended())
      const reader = new sqlite.DatabaseSync(filename)
      reader.exec("BEGIN; SELECT * FROM duplex_events")
      expect((yield* Effect.flip(store.remove("a"))).message).toContain("still hold")
      reader.close()
      yield* Effect.flip(store.remove("a"))
      expect(isInFiles(filename, "the-words")).toBe(false)
    })
  )
})
