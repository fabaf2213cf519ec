/**
 * What the SQL store's index must do in both dialects. Each check gets `open`, which connects to its own database.
 */
import { expect } from "@effect/vitest"
import { Effect, Stream } from "effect"
import { EventStore } from "effect-duplex"
import { Retention, Search } from "effect-duplex/stores"
import { SqlClient } from "effect/sql"
import { reasonOf } from "../support/harness.ts"
import { ended, found, openLog, said, writeLog } from "../support/search.ts"
import { noteChecks, searchChecks } from "./searchChecks.ts"

const check = (name, body) => ({
  name,
  run: (open) =>
    Effect.flatMap(open(), (services) => Effect.provideContext(Effect.scoped(Effect.gen(() => body(open))), services))
})

const execute = (...statements) =>
  SqlClient.SqlClient.use((sql) =>
    Effect.map(
      Effect.forEach(statements, (text) => sql.unsafe(text)),
      (all) => all.at(-1)
    )
  )

const count = (from) => Effect.map(execute(`SELECT COUNT(*) AS n FROM ${from}`), ([{ n }]) => Number(n))

const on = (opening, effect) => Effect.flatMap(opening, (services) => Effect.provideContext(effect, services))

const listed = EventStore.use((store) => Stream.runCollect(store.list))

const note = (value) => ({ name: "crm", version: 1, attempts: 1, value })

const undoColumns = [
  "DROP INDEX duplex_sessions_waiting",
  "ALTER TABLE duplex_sessions DROP COLUMN ticket",
  ...["checksum", "object", "object_from"].map((name) => `ALTER TABLE duplex_events DROP COLUMN ${name}`),
  "DELETE FROM duplex_migrations WHERE version > 1"
]

/** Leaves the database as 0.1.0 has it. */
const downgrade = execute(
  ...["index", "notes", "hooks", "packs", "moves", "unused_objects"].map((name) => `DROP TABLE duplex_${name}`),
  ...undoColumns
)

/** Copies of the log `id`, a second apart, with the ids `<id>1` to `<id><n>`. */
const copy = (id, n) => {
  const numbers = `WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < ${n})`
  return execute(
    `${numbers} INSERT INTO duplex_sessions (id, epoch, writer_seen_at_ms, last_sequence, started_at_ms, end_reason)
      SELECT id || n, 1, 0, last_sequence, started_at_ms + n * 1000, end_reason FROM duplex_sessions, numbers WHERE id = '${id}'`,
    `${numbers} INSERT INTO duplex_events (session_id, sequence, type, record)
      SELECT session_id || n, sequence, type, record FROM duplex_events, numbers WHERE session_id = '${id}'`
  )
}

const chunk = { streamId: "s", sequence: 0, encoding: "pcm_s16le", sampleRate: 8000, channels: 1, startSample: 0 }

export const audioOf = (bytes) => ({
  type: "audio.input",
  chunk: { ...chunk, byteLength: bytes.length, audible: true, data: bytes.toString("base64") }
})

export const sqlIndexChecks = [
  ...[...searchChecks, ...noteChecks].map(({ name, run }) => ({ name, run: (open) => on(open(), run) })),

  check("indexes the calls from before an upgrade as far as a query needs, and keeps what it did", function* (open) {
    yield* writeLog("first", { atMs: 500, metadata: { rare: true } }, said("a needle"), ended())
    yield* Effect.andThen(writeLog("call", {}, said("hay"), ended()), copy("call", 5100))
    yield* downgrade
    const page = yield* on(open(), Search.page({ limit: 2, text: "hay" }))
    expect(page.sessions.map((each) => each.sessionId)).toEqual(["call5100", "call5099"])
    expect([yield* count("duplex_index"), yield* count("duplex_sessions WHERE ticket IS NULL")]).toEqual([3, 3])
    for (let time = 0; time < 2; time++) {
      expect(yield* on(open(), found({ untilMs: 700_000, text: "NEEDLE", metadata: { rare: true } }))).toEqual([
        "first"
      ])
    }
    expect(yield* count("duplex_sessions WHERE ticket IS NULL")).toBe(3 + 700)
    expect(yield* found({ untilMs: 700_000, awaitsNote: "crm" })).toHaveLength(700)
  }),

  check("keeps the index of 0.2.0 at an upgrade, and indexes what was still waiting in it", function* (open) {
    for (const id of ["indexed", "stale"]) yield* writeLog(id, {}, said("hay"), ended())
    yield* listed
    yield* Effect.andThen(
      writeLog("waiting", {}, said("hay"), ended()),
      Effect.scoped(openLog("unended", {}, said("hay")))
    )
    yield* execute(
      "UPDATE duplex_events SET record = replace(record, 'hay', 'needle')",
      "UPDATE duplex_index SET ticket = 0.5 WHERE session_id = 'stale'",
      "INSERT INTO duplex_index (session_id, started_at_ms, ticket) VALUES ('waiting', 1000, 0.5), ('unended', 1000, 0.5)",
      "CREATE TABLE duplex_index_backlog (after_id TEXT)",
      ...undoColumns
    )
    const upgraded = yield* open()
    expect(yield* count("duplex_sessions WHERE ticket IS NOT NULL")).toBe(1)
    for (const [filter, ids] of [
      [{ text: "needle", endReason: "closed" }, ["waiting", "stale"]],
      [{ text: "needle" }, ["waiting", "unended", "stale"]],
      [{ text: "hay" }, ["indexed"]]
    ]) {
      expect(yield* Effect.provideContext(found(filter), upgraded)).toEqual(ids)
    }
    expect([yield* count("duplex_index"), yield* count("duplex_index WHERE ticket IS NULL")]).toEqual([3, 3])
  }),

  check("loses only the audio of a piece that is missing, short or changed", function* () {
    const store = yield* EventStore
    const piece = audioOf(Buffer.from("abcdefgh"))
    yield* writeLog("a", {}, piece, piece, piece, piece, said("one"), ended())
    const sql = yield* SqlClient.SqlClient
    for (const [index, pcm] of [null, Buffer.from("abcdef"), Buffer.from("abcdefgX")].entries()) {
      yield* sql`UPDATE duplex_events SET pcm = ${pcm} WHERE sequence = ${index + 2}`
    }
    const read = (pcm) =>
      Effect.map(Stream.runCollect(store.read("a", { pcm })), (events) =>
        events.slice(1, -1).map(({ chunk, text }) => text ?? chunk.lost ?? chunk.data?.length)
      )
    expect(yield* read(true)).toEqual(["missing", "damaged", "damaged", 8, "one"])
    expect(yield* read(false)).toEqual(["missing", "damaged", undefined, undefined, "one"])
    yield* store.strip("a")
    expect(yield* read(true)).toEqual([...Array(4), "one"])
  }),

  check("refuses to erase in a database that had no store, until it holds a call", function* () {
    const erase = Retention.erase({ metadata: { id: 1 } })
    expect(yield* reasonOf(erase)).toBe("NotFound")
    yield* writeLog("a", { metadata: { id: 1 } }, ended())
    expect([(yield* erase).sessionIds, (yield* erase).sessionIds]).toEqual([["a"], []])
  }),

  check("finds every part of what was said", function* () {
    const text = "Bitte 2 Plätze, 窓側の席 👍 on the 14th"
    yield* Effect.andThen(writeLog("a", {}, said("Hello"), said(text), ended()), listed)
    const characters = Array.from(text)
    for (const length of [1, 2, 3, 4, 7, 8, 25]) {
      for (let at = 0; at + length <= characters.length; at += 3) {
        const part = characters.slice(at, at + length).join("")
        expect(yield* found({ text: part }), part).toEqual(["a"])
      }
    }
  }),

  check("follows a strip, and leaves nothing of a deleted call", function* () {
    const { notes, remove, strip } = yield* EventStore
    yield* Effect.andThen(writeLog("a", { audioRetention: "full" }, ended()), notes.write("a", note("private")))
    yield* Effect.scoped(writeLog("b", {}, said("one")))
    expect(yield* listed).toHaveLength(2)
    yield* strip("a")
    expect((yield* listed)[1]).toMatchObject({ audioRetention: "metadata", notes: { crm: "private" } })
    yield* Effect.forEach(["a", "b"], remove)
    expect([yield* count("duplex_index"), yield* count("duplex_notes")]).toEqual([0, 0])
    yield* writeLog("b", {}, said("two"))
    expect([yield* found({ text: "one" }), yield* found({ text: "two" })]).toEqual([[], ["b"]])
  }),

  check("reads no audio record, and no record of a live call twice", function* () {
    const add = yield* openLog("a", {}, said("one"), audioOf(Buffer.alloc(4)))
    yield* execute("UPDATE duplex_events SET record = 'unreadable' WHERE type = 'audio.input'")
    expect(yield* found({ text: "one", damaged: false })).toEqual(["a"])
    yield* Effect.andThen(execute("UPDATE duplex_events SET record = 'unreadable'"), add(said("two")))
    expect(yield* found({ text: "two", damaged: false })).toEqual(["a"])
  }),

  check("finds words on both sides of a long log's pages", function* () {
    const audio = Array(5200).fill(audioOf(Buffer.alloc(2)))
    yield* writeLog("a", {}, said("one"), ...audio, said("two"), ended())
    for (const text of ["one", "two"]) expect(yield* found({ text, damaged: false })).toEqual(["a"])
  }),

  check("reports damaged logs, still finds them, and deletes them", function* () {
    const store = yield* EventStore
    const damage = {
      gap: "DELETE FROM duplex_events WHERE sequence = 2",
      headless: "DELETE FROM duplex_events WHERE sequence = 1",
      rowless: "DELETE FROM duplex_events WHERE sequence > 0",
      tailless: "DELETE FROM duplex_events WHERE sequence = 5",
      unparsable: "UPDATE duplex_events SET record = '{' WHERE sequence = 3"
    }
    for (const id of [...Object.keys(damage), "whole"]) {
      yield* writeLog(id, {}, audioOf(Buffer.alloc(2)), said("one"), said("two"), ended())
      if (id in damage) yield* execute(`${damage[id]} AND session_id = '${id}'`)
    }
    const ids = Object.keys(damage).toReversed()
    for (let time = 0; time < 2; time++) {
      expect(yield* listed).toMatchObject([
        { sessionId: "whole" },
        ...ids.map((id) => ({
          problem: expect.stringContaining(id),
          failed: true,
          startedAtMs: 1000,
          endReason: "closed"
        }))
      ])
    }
    expect(yield* found({ damaged: true })).toEqual(ids)
    expect(yield* found({ damaged: true, endReason: "closed" })).toEqual(ids)
    expect(yield* found({ damaged: true, text: "two" })).toEqual(ids.filter((id) => id !== "rowless"))
    yield* Effect.forEach(ids, store.remove)
    expect([yield* found({}), yield* count("duplex_events")]).toEqual([["whole"], 5])
  }),

  check("lists and searches on a read-only connection, but cannot migrate on one", function* (open) {
    const { notes } = yield* EventStore
    for (const id of ["a", "b"]) yield* writeLog(id, { metadata: { id } }, said("one"), ended())
    yield* Effect.andThen(listed, notes.write("b", note("done")))
    yield* Effect.andThen(writeLog("c", {}, said("one"), ended()), writeLog("d", {}, said("one")))
    const reader = yield* open({ readonly: true })
    expect(yield* Effect.provideContext(found({ text: "one" }), reader)).toEqual(["d", "c", "b", "a"])
    expect(yield* Effect.provideContext(found({ awaitsNote: "crm" }), reader)).toEqual(["c", "a"])
    yield* downgrade
    expect((yield* Effect.flip(open({ readonly: true }))).message).toMatch(/could not be made or migrated.*may write/)
  }),

  check("deletes a session's queued commands, also after its log, but not a live call's", function* () {
    const store = yield* EventStore
    yield* Effect.andThen(writeLog("a", {}, ended()), openLog("live", {}))
    const ids = ["a", "gone", "live"]
    yield* execute(...ids.map((id) => `INSERT INTO duplex_commands VALUES ('${id}', '${id}', '{}', NULL, 0)`))
    yield* store.remove("a")
    expect([yield* reasonOf(store.remove("gone")), yield* reasonOf(store.remove("live"))]).toEqual([
      "NotFound",
      "WriterAlive"
    ])
    expect(yield* execute("SELECT id FROM duplex_commands")).toEqual([{ id: "live" }])
  })
]
