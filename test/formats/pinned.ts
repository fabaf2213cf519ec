import { readdirSync, readFileSync } from "node:fs"
import { join } from "node:path"
import { expect } from "@effect/vitest"
import { Effect, Layer, Schema, Stream } from "effect"
import { EventStore, Harness, Session } from "effect-duplex"
import { Fold, Report } from "effect-duplex/history"
import { SessionEvent } from "effect-duplex/protocol"
import { FakeProvider, waitForEvent } from "effect-duplex/testkit"
import { root } from "../support/files.ts"
import { ended, found, said, writeLog } from "../support/search.ts"

const folder = join(root, "test/formats")

/** What each format version was pinned with. Those files never change. */
export const versions = readdirSync(folder).filter((name) => /^v\d+$/.test(name))

/** The same for each version of the tables for search and notes. */
const indexVersions = readdirSync(folder).filter((name) => /^index\d+$/.test(name))

/** Logs with the types of record that were added within a format version. They never change either. */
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

/** Each folder that has dumps, and what must hold of a store that is opened on one. */
export const dumps = [
  ...versions.map((version) => [version, opensWhole(version)]),
  ...indexVersions.map((version) => [version, isSearchable])
]
