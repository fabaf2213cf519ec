import { join } from "node:path"
import { describe, expect, it } from "@effect/vitest"
import { Effect, Layer, Schema, Stream } from "effect"
import { NodePlatform } from "effect-duplex/node"
import { EventBody, LogFormat, SessionEvent } from "effect-duplex/protocol"
import { JsonlStore, SqlStore } from "effect-duplex/stores"
import { folderWith, root, tempDirectory } from "../support/files.ts"
import { added, dumps, opensWhole, pinned, recordsOf, reportsOf, versions } from "./pinned.ts"

const sqlite = process.getBuiltinModule("node:sqlite")

describe.each(versions)("what format %s stored", (version) => {
  it.live("opens whole from JSONL", () =>
    Effect.gen(function* () {
      const names = Object.keys(reportsOf(version)).map((id) => `${id}.jsonl`)
      const directory = yield* folderWith(Object.fromEntries(names.map((name) => [name, pinned(version, name)])))
      const store = yield* Layer.build(Layer.provide(JsonlStore.layer({ directory }), NodePlatform.layer))
      yield* Effect.provideContext(opensWhole(version), store)
    })
  )
})

describe.each(dumps)("what format %s stored", (version, check, layout) => {
  it.live.runIf(sqlite)("opens whole from SQLite", () =>
    Effect.gen(function* () {
      const { SqliteClient } = yield* Effect.promise(() => import("@effect/sql-sqlite-node"))
      const filename = join(yield* tempDirectory, "calls.db")
      const database = new sqlite.DatabaseSync(filename)
      database.exec(pinned(version, "sqlite.sql"))
      database.close()
      const store = yield* Layer.build(Layer.provide(SqlStore.layer, [SqliteClient.layer({ filename }), layout]))
      yield* Effect.provideContext(check, store)
    })
  )
})

it.live.each(added)("the log %s opens whole", (id) =>
  Effect.gen(function* () {
    const events = yield* Stream.runCollect(JsonlStore.readFile(join(root, "test/formats/added", `${id}.jsonl`)))
    expect(events.map((event) => Schema.encodeSync(SessionEvent)(event))).toEqual(recordsOf("added", id))
  }).pipe(Effect.provide(NodePlatform.layer))
)

it("today's format is pinned, and so is every type of record", () => {
  expect(versions).toContain(`v${LogFormat.version}`)
  const logs = [...versions.map((version) => recordsOf(version, "full")), ...added.map((id) => recordsOf("added", id))]
  const seen = new Set(logs.flat().map(({ type }) => type))
  const types = EventBody.members.map((member) => member.fields.type.literal)
  expect(types.filter((type) => !seen.has(type))).toEqual(["unknown"])
})
