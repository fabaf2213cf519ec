import { cpSync, existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { expect } from "@effect/vitest"
import { Context, Effect, Layer, Stream } from "effect"
import { EventStore, Harness, Session } from "effect-duplex"
import { Fold, Report } from "effect-duplex/history"
import { LogFormat } from "effect-duplex/protocol"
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

/** Logs with the types of record, and the fields, that were added within a format version. They never change either. */
export const added = readdirSync(join(folder, "added")).map((name) => name.replace(".jsonl", ""))

export const pinned = (version, name) => readFileSync(join(folder, version, name), "utf8")

const reportsOf = (version) => JSON.parse(pinned(version, "reports.json"))

/** A log with its samples. From format 2 on, a store's own file has none. */
export const recordsOf = (version, id) =>
  pinned(version, existsSync(join(folder, version, "exported")) ? `exported/${id}.jsonl` : `${id}.jsonl`)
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
    expect(events.map(LogFormat.encode)).toEqual(recordsOf(version, id))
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
  expect(events.map(LogFormat.encode)).toEqual(recordsOf("added", "frames"))
  yield* store.remove("frames")
})

/** A copy of a pinned folder, for the scope. */
export const copyOf = (...path) =>
  Effect.tap(tempDirectory, (copy) => Effect.sync(() => cpSync(join(folder, ...path), copy, { recursive: true })))

const Objects = Context.Service("Objects")

const bucketOf = Effect.fnUntraced(function* (version) {
  if (!existsSync(join(folder, version, "objects"))) return Layer.empty
  const objects = yield* copyOf(version, "objects")
  return Layer.merge(SqlStore.layerDense({ bucket: yield* folderBucket(objects) }), Layer.succeed(Objects, objects))
}, Layer.unwrap)

/** The call `full` has its audio in objects. Their loss must cost only that audio, and a strip must delete them. */
const outlivesItsObjects = Effect.gen(function* () {
  const [store, objects] = [yield* EventStore, yield* Objects]
  const whole = yield* Stream.runCollect(store.read("full"))
  const losses = Effect.map(Stream.runCollect(store.read("full")), (events) => events.map(({ chunk }) => chunk?.lost))
  const expected = (lost) => whole.map(({ chunk }) => (chunk?.data ? lost : chunk?.lost))
  const paths = readdirSync(objects).map((name) => join(objects, name))
  for (const path of paths) rmSync(path)
  expect(yield* losses).toEqual(expected("missing"))
  for (const path of paths) writeFileSync(path, Buffer.alloc(4000, 1))
  expect(yield* losses).toEqual(expected("damaged"))
  expect(yield* found({ text: "two, please", endReason: "closed" })).toEqual(["full"])

  yield* store.strip("full")
  const stripped = yield* Stream.runCollect(store.read("full"))
  expect([stripped[0].audioRetention, stripped.some(({ chunk }) => chunk?.data)]).toEqual(["metadata", false])
  expect(yield* losses).toEqual(expected(undefined))
  expect(readdirSync(objects).length).toBeLessThan(paths.length)
})

/** Each folder that has dumps, what must hold of a store that is opened on one, and that store's bucket. */
export const dumps = [
  ["v1", opensWhole("v1")],
  ...versions.slice(1).map((version) => [version, Effect.andThen(opensWhole(version), outlivesItsObjects)]),
  ...indexVersions.map((version) => [version, isSearchable]),
  // The packs of 0.2.0, with the calls of `v1` and `added/frames.jsonl`.
  ["dense1", Effect.all([hasFrames, opensWhole("v1"), outlivesItsObjects])]
].map(([version, check]) => [version, check, bucketOf(version)])
