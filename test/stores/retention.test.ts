import { existsSync, readdirSync, statSync } from "node:fs"
import { expect, it } from "@effect/vitest"
import { Duration, Effect } from "effect"
import { EventStore } from "effect-duplex"
import { Retention } from "effect-duplex/stores"
import { TestClock } from "effect/testing"
import { ended, log, started } from "../support/records.ts"
import * as Logs from "../support/search.ts"
import { jsonl, jsonlAt } from "../support/stores.ts"

it.effect("pruning takes only what ended long enough ago, and leaves no file behind", () =>
  Effect.gen(function* () {
    const { directory, path, store } = yield* jsonl()
    const write = (sessionId, ...steps) =>
      Effect.flatMap(store.create(sessionId), (writer) =>
        writer.append(log(...steps).map((event) => ({ ...event, sessionId })))
      )
    yield* Effect.scoped(
      Effect.all([write("a", started, ended), write("long", started, 90_000, ended), write("orphan", started)])
    )
    yield* write("live", started)
    yield* TestClock.adjust(100_000)
    const prune = (options) =>
      Effect.map(
        Effect.provideService(Retention.prune({ olderThan: "1 minute", ...options }), EventStore, store),
        (pruned) => pruned.sessionIds
      )

    expect([
      yield* prune({ dryRun: true }),
      yield* prune({ action: "strip" }),
      yield* prune({ action: "strip" })
    ]).toEqual([["a"], ["a"], []])
    expect(statSync(path).mode & 0o777).toBe(0o600)
    expect(yield* prune()).toEqual(["a"])
    expect(readdirSync(directory).toSorted()).toEqual(["live.1.lock", "live.jsonl", "long.jsonl", "orphan.jsonl"])
  })
)

const test = (name, body) =>
  it.effect(name, () =>
    Effect.flatMap(jsonl(), ({ directory, store }) =>
      Effect.provideService(
        Effect.gen(() => body(directory)),
        EventStore,
        store
      )
    )
  )

test("an age or an option that is not valid deletes nothing", function* () {
  yield* Logs.writeLog("a", {}, Logs.ended())
  yield* TestClock.adjust("1 day")
  const ages = [Number.NaN, -1, -1n, "-3 days", "30d", "", null, undefined, Duration.days(Number.NaN), [Number.NaN, 0]]
  for (const options of [
    ...[...ages, { day: 30 }, { days: Number.NaN, hours: 1 }].map((olderThan) => ({ olderThan })),
    ...[{ action: "stripp" }, { dryrun: true }, { dryRun: "true" }].map((more) => ({ olderThan: 1, ...more }))
  ]) {
    expect((yield* Effect.flip(Retention.prune(options))).reason._tag).toBe("InvalidInput")
  }
  expect(yield* Logs.found({})).toEqual(["a"])
  expect((yield* Retention.prune({ olderThan: { hours: 1 } })).sessionIds).toEqual(["a"])
})

for (const action of ["remove", "strip"]) {
  test(`an old call that never ended is pruned if its writer is gone, and named if not: ${action}`, function* () {
    yield* Logs.writeLog("orphan", {})
    yield* Logs.openLog("held", {})
    yield* Logs.writeLog("suspended", { atMs: 600_000 })
    yield* TestClock.setTime(700_000)
    expect(yield* Retention.prune({ olderThan: "1 minute", action })).toMatchObject({
      sessionIds: ["orphan"],
      failures: [{ sessionId: "held" }],
      unended: ["suspended"]
    })
  })
}

test("pruning and erasing fail on a folder that does not exist, and do not make it", function* (directory) {
  for (const action of [Retention.prune({ olderThan: "1 day" }), Retention.erase({ metadata: { id: 1 } })]) {
    expect(yield* Effect.flip(action)).toMatchObject({
      reason: { _tag: "NotFound" },
      message: expect.stringContaining("no store at")
    })
  }
  expect(existsSync(directory)).toBe(false)
})

test("a database's address is not taken for a folder", function* (directory) {
  const { store } = yield* jsonlAt(`${directory}/postgres://app:s3cret@db/calls`)
  expect((yield* Effect.flip(store.create("a"))).message).toMatch(/^A JSONL store takes the path of a folder[^@]*$/)
  expect(existsSync(directory)).toBe(false)
})
