import { appendFileSync, readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { EventStore } from "effect-duplex"
import { Retention } from "effect-duplex/stores"
import { TestClock } from "effect/testing"
import { reasonOf } from "../support/harness.ts"
import { ended, found, openLog, said, writeLog } from "../support/search.ts"
import { jsonl } from "../support/stores.ts"

const ada = { metadata: { customer: { id: 42 } } }
const bob = { metadata: { customer: { id: 420 } } }
const where = { "customer.id": 42 }

const test = (name, body) =>
  it.effect(name, () =>
    Effect.flatMap(jsonl(), ({ directory, store }) =>
      Effect.provideService(
        Effect.gen(() => body((id) => join(directory, `${id}.jsonl`))),
        EventStore,
        store
      )
    )
  )

const cutLine = (path, index) => {
  const lines = readFileSync(path, "utf8").split("\n")
  writeFileSync(path, lines.with(index, lines[index].slice(0, 30)).join("\n"))
}

const idsOf = (failures) => failures.map((each) => each.sessionId).toSorted()

test("erasing takes a person's calls and the copies of copies, and names the live one that it cannot", function* () {
  yield* writeLog("ada", ada, ended())
  yield* writeLog("replay", { metadata: { replayOf: "ada" } }, ended())
  yield* writeLog("shadow", { metadata: { shadowOf: "replay" } }, ended())
  yield* writeLog("orphan-copy", { metadata: { ...ada.metadata, shadowOf: "deleted" } }, ended())
  yield* writeLog("bob", bob, ended())
  yield* writeLog("bob-copy", { metadata: { replayOf: "bob" } }, ended())
  yield* openLog("live", ada)

  const planned = yield* Retention.erase({ metadata: where, dryRun: true })
  expect([planned.sessionIds.length, (yield* found({})).length]).toEqual([5, 7])
  const erased = yield* Retention.erase({ metadata: where })
  expect(erased.sessionIds).toEqual(["shadow", "replay", "orphan-copy", "ada"])
  expect(erased.copies.toSorted()).toEqual(["orphan-copy", "replay", "shadow"])
  expect(idsOf(erased.failures)).toEqual(["live"])
  expect((yield* found({})).toSorted()).toEqual(["bob", "bob-copy", "live"])
})

test("erasing with no filter, or a value that is missing, is refused", function* () {
  yield* writeLog("ada", ada, ended())
  for (const options of [{}, { metadata: {} }, { metadata: { customer: undefined } }, { metadata: { customer: {} } }]) {
    expect(yield* reasonOf(Retention.erase(options))).toBe("InvalidInput")
  }
  expect(yield* found({})).toEqual(["ada"])
})

test("erasing removes the person's damaged log, and reports every other", function* (pathOf) {
  for (const [id, heading, line] of [
    ["ada", ada, 1],
    ["bob", bob, 1],
    ["unknown", ada, 0]
  ]) {
    yield* writeLog(id, heading, said("hello"), ended())
    cutLine(pathOf(id), line)
  }
  const { damaged, failures, sessionIds } = yield* Retention.erase({ metadata: where })
  expect([sessionIds, idsOf(failures), idsOf(damaged)]).toEqual([["ada"], ["unknown"], ["bob"]])
  expect(failures[0].message).toMatch(/damaged.*line 1/)
})

test("pruning reports a damaged log that may be old enough", function* (pathOf) {
  for (const [id, atMs] of [
    ["old", 0],
    ["new", 99_000],
    ["headless", 99_000]
  ]) {
    yield* writeLog(id, { atMs }, said("hello"))
    appendFileSync(pathOf(id), "not a record\n")
  }
  cutLine(pathOf("headless"), 0)
  yield* TestClock.adjust(100_000)
  const { failures, sessionIds } = yield* Retention.prune({ olderThan: "1 minute" })
  expect([sessionIds, idsOf(failures)]).toEqual([[], ["headless", "old"]])
})
