import { join } from "node:path"
import { describe, expect, it } from "@effect/vitest"
import { Effect, Layer, Schema, Stream } from "effect"
import { NodePlatform } from "effect-duplex/node"
import { EventBody, LogFormat, SessionEvent } from "effect-duplex/protocol"
import { JsonlStore, SqlStore } from "effect-duplex/stores"
import { root, tempDirectory } from "../support/files.ts"
import { added, copyOf, dumps, opensWhole, pinned, recordsOf, versions } from "./pinned.ts"

const sqlite = process.getBuiltinModule("node:sqlite")

describe.each(versions)("what format %s stored", (version) => {
  it.live("opens whole from JSONL", () =>
    Effect.gen(function* () {
      const directory = yield* copyOf(version)
      const store = yield* Layer.build(Layer.provide(JsonlStore.layer({ directory }), NodePlatform.layer))
      yield* Effect.provideContext(opensWhole(version), store)
    })
  )
})

describe.each(dumps)("what format %s stored", (version, check, bucket) => {
  it.live.runIf(sqlite)("opens whole from SQLite", () =>
    Effect.gen(function* () {
      const { SqliteClient } = yield* Effect.promise(() => import("@effect/sql-sqlite-node"))
      const filename = join(yield* tempDirectory, "calls.db")
      const database = new sqlite.DatabaseSync(filename)
      database.exec(pinned(version, "sqlite.sql"))
      database.close()
      const store = yield* Layer.build(Layer.provideMerge(SqlStore.layer, [SqliteClient.layer({ filename }), bucket]))
      yield* Effect.provideContext(check, store)
    })
  )
})

it.live("an export of format 2 opens whole, with G.711, a gap and a stretch of several frames", () =>
  Effect.gen(function* () {
    const events = yield* Stream.runCollect(JsonlStore.readFile(join(root, "test/formats/v2/exported/full.jsonl")))
    expect(events.map(LogFormat.encode)).toEqual(recordsOf("v2", "full"))
    const kinds = events.flatMap(({ chunk }) => (chunk?.law ? [chunk.lost ?? chunk.law] : []))
    expect(new Set(kinds)).toEqual(new Set(["mulaw", "not_stored", "alaw"]))
    expect(events.some(({ spanMs }) => spanMs > 0)).toBe(true)
  }).pipe(Effect.provide(NodePlatform.layer))
)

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
