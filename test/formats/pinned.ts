import { cpSync, readdirSync, readFileSync } from "node:fs"
import { join } from "node:path"
import { expect } from "@effect/vitest"
import { Effect, Layer, Schema, Stream } from "effect"
import { EventStore, Harness, Session } from "effect-duplex"
import { Fold, Report } from "effect-duplex/history"
import { SessionEvent } from "effect-duplex/protocol"
import { SqlStore } from "effect-duplex/stores"
import { FakeProvider, waitForEvent } from "effect-duplex/testkit"
import { root, tempDirectory } from "../support/files.ts"
import { ended, found, said, writeLog } from "../support/search.ts"
import { folderBucket } from "./folderBucket.ts"

const folder = join(root, "test/formats")

/** What each format version was pinned with. Those files never change. */
export const versions = readdirSync(folder).filter((name) => /^v\d+$/.test(name))

/** The same for each version of the tables for search and notes. */
const indexVersions = readdirSync(folder).filter((name) => /^index\d+$/.test(name))

/** And for each of the dense layout, which hold the calls of `v1` and `added/frames.jsonl`. */
const denseVersions = readdirSync(folder).filter((name) => /^dense\d+$/.test(name))

/** Logs with the types of record, and the fields, that were added within a format version. They never change either. */
export const added = readdirSync(join(folder, "added")).map((name) => name.replace(".jsonl", ""))

export const pinned = (version, name) => readFileSync(join(folder, version, name), "utf8")

export const reportsOf = (version) => JSON.parse(pinned(version, "reports.json"))

export const recordsOf = (version, id) =>
  pinned(version, `${id}.jsonl`)
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line))

/** The store in context holds that version's calls: each must read whole, and the suspended one must go on. */
export const opensWhole = Effect.fnUntraced(function* (version) {
  const store = yield* EventStore
  const listed = yield* Stream.runCollect(store.list)
  expect(listed.map(({ endReason, sessionId }) => [sessionId, endReason])).toEqual([
    ["suspended", undefined],
    ["metadata", "owner_revoked"],
    ["full", "closed"]
  ])
  for (const [id, report] of Object.entries(reportsOf(version))) {
    const events = yield* Stream.runCollect(store.read(id))
    expect(events.map((event) => Schema.encodeSync(SessionEvent)(event))).toEqual(recordsOf(version, id))
    expect(Fold.over(Report.make, events)).toMatchObject(report)
  }
  const session = yield* Effect.provideContext(
    Session.resume("suspended"),
    yield* Layer.build(Layer.merge(Harness.layer(), FakeProvider.layer()))
  )
  expect(yield* waitForEvent(session, "tool.failed")).toMatchObject({ callId: "waits", code: "outcome_unknown" })
})

/** The store in context holds what `indexedCalls.ts` wrote: each call must be found, and the tables must go on working. */
const isSearchable = Effect.gen(function* () {
  const { notes, remove } = yield* EventStore
  for (const [filter, ids] of [
    [{}, ["waiting", "unended", "copy", "failed", "booked"]],
    ...["die strasse", "予約", "約", "err"].map((text) => [{ text }, ["booked"]]),
    [{ provider: "fake", tool: "book", metadata: { "customer.id": 42 }, failed: false, damaged: false }, ["booked"]],
    [{ notes: { "crm.outcome": "terrace" } }, ["booked"]],
    [{ failed: true, endReason: "provider_error" }, ["failed"]],
    [{ copyOf: "booked" }, ["copy"]],
    [{ awaitsNote: "crm" }, ["waiting", "failed"]],
    [{ text: "still here" }, ["unended"]]
  ]) {
    expect(yield* found(filter), JSON.stringify(filter)).toEqual(ids)
  }
  expect(yield* notes.read("failed")).toEqual([
    { name: "crm", version: 1, attempts: 1, dueAtMs: 5000, error: "Timed out" }
  ])
  expect(yield* notes.write("failed", { name: "crm", version: 2, attempts: 2 })).toBe(true)
  yield* Effect.andThen(remove("booked"), writeLog("booked", {}, said("again"), ended()))
  expect(yield* found({ awaitsNote: "crm" })).toEqual(["waiting", "booked"])
})

const hasFrames = Effect.gen(function* () {
  const store = yield* EventStore
  const events = yield* Stream.runCollect(store.read("frames"))
  expect(events.map((event) => Schema.encodeSync(SessionEvent)(event))).toEqual(recordsOf("added", "frames"))
  yield* store.remove("frames")
})

const withObjectsOf = Effect.fnUntraced(function* (version) {
  const objects = yield* tempDirectory
  cpSync(join(folder, version, "objects"), objects, { recursive: true })
  return SqlStore.layerBucket({ bucket: yield* folderBucket(objects) })
}, Layer.unwrap)

/** Each folder that has dumps, what must hold of a store that is opened on one, and that store's layout. */
export const dumps = [
  ...versions.map((version) => [version, opensWhole(version), Layer.empty]),
  ...indexVersions.map((version) => [version, isSearchable, Layer.empty]),
  ...denseVersions.map((version) => [version, Effect.andThen(hasFrames, opensWhole("v1")), withObjectsOf(version)])
]
