import { readdirSync, readFileSync } from "node:fs"
import { join } from "node:path"
import { expect } from "@effect/vitest"
import { Effect, Layer, Schema, Stream } from "effect"
import { EventStore, Harness, Session } from "effect-duplex"
import { Fold, Report } from "effect-duplex/history"
import { SessionEvent } from "effect-duplex/protocol"
import { FakeProvider, waitForEvent } from "effect-duplex/testkit"
import { root } from "../support/files.ts"

const folder = join(root, "test/formats")

/** What each format version was pinned with. Those files never change. */
export const versions = readdirSync(folder).filter((name) => /^v\d+$/.test(name))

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
