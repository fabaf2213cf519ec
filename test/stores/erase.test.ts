import { appendFileSync, readFileSync, writeFileSync } from "node:fs"
import { dirname, join } from "node:path"
import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { EventStore } from "effect-duplex"
import { Redaction, Retention } from "effect-duplex/stores"
import { TestClock } from "effect/testing"
import { reasonOf } from "../support/harness.ts"
import { ended, found, openLog, said, writeLog } from "../support/search.ts"
import { filesWith, jsonl } from "../support/stores.ts"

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
  for (const options of [
    {},
    { metadata: {} },
    { metadata: { customer: undefined } },
    { metadata: { customer: {} } },
    ...[Number.NaN, "", " ", "undefined", "null", "[card]"].map((id) => ({ metadata: { "customer.id": id } })),
    { metadata: { "phone.party": "Anonymous" } },
    { metadata: where, dryrun: true },
    { metadata: where, untilMs: 5 }
  ]) {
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

const hideNumbers = Redaction.text((text) => text.replace(/\d{7,}/g, "[number]"))
const line = (from) => ({ carrier: "fake", carrierCallId: "CA", direction: "inbound", from, to: "+15550100" })
const connected = (from) => ({ type: "phone.connected", ...line(from) })
const phoneOf = (from) => ({ phone: { ...line(from), party: from } })
const eraseParty = (number) => Retention.erase({ metadata: { "phone.party": number } })

for (const [name, redact, metadataOf] of [
  ["hides numbers", hideNumbers, phoneOf],
  ["hides all text", Redaction.text(() => "x"), phoneOf],
  ["drops the metadata", (event) => hideNumbers({ ...event, metadata: undefined }), phoneOf],
  ["meets a phone field of the user's", hideNumbers, (from) => ({ phone: { party: 4 }, "phone.party": from })]
]) {
  test(`a phone call is erased by its number under a redaction that ${name}`, function* (pathOf) {
    const write = (...given) => Effect.provide(writeLog(...given, ended()), Redaction.layer(redact))
    yield* write("ada", { metadata: metadataOf("+4915112345678") }, connected("+4915112345678"))
    yield* write("bob", { metadata: metadataOf("+4915112345679") }, connected("+4915112345679"))
    const store = yield* EventStore
    const { metadata } = JSON.parse(readFileSync(pathOf("ada"), "utf8").split("\n")[0])
    yield* write("copy", { metadata: { ...metadata, replayOf: "pruned" } })
    expect(filesWith(dirname(pathOf("ada")), "1234567")).toEqual([])
    expect(yield* eraseParty("+49 (151) 1234-5678")).toMatchObject({ sessionIds: ["copy", "ada"], failures: [] })
    expect([yield* found({}), yield* reasonOf(store.remove("ada"))]).toEqual([["bob"], "NotFound"])
  })
}

test("a phone call of 0.2.0 is erased by its line's record, or named if its number was hidden", function* () {
  yield* writeLog("displaced", { metadata: { phone: "+15550123" } }, connected("+15550123"), ended())
  yield* writeLog("other", { metadata: { phone: "+15550123" } }, connected("+15550999"), ended())
  yield* writeLog("sip", { metadata: phoneOf("sip:+15550123@example.com") }, ended())
  yield* writeLog("no-plus", { metadata: phoneOf("15550123") }, ended())
  yield* writeLog("hidden", { metadata: phoneOf("+[card]"), redacted: true }, connected("+[card]"), ended())
  yield* writeLog("masked", { metadata: phoneOf("+49***78"), redacted: true }, ended())
  yield* writeLog("withheld", { metadata: phoneOf("") }, ended())
  const { failures, sessionIds } = yield* eraseParty("+1 555 0123")
  expect([sessionIds.toSorted(), idsOf(failures)]).toEqual([
    ["displaced", "sip"],
    ["hidden", "no-plus"]
  ])
})

test("an erase by a field that a redaction changed names the calls that it cannot tell", function* () {
  const write = (id, redact, heading) => Effect.provide(writeLog(id, heading, ended()), Redaction.layer(redact))
  const dropId = (event) => (event.metadata ? { ...event, metadata: { customer: {} } } : event)
  yield* write("changed", hideNumbers, { metadata: { customer: { id: 12_345_678 }, shop: "a" } })
  yield* write("dropped", dropId, { metadata: { customer: { id: 12_345_678 } } })
  yield* write("elsewhere", hideNumbers, { metadata: { customer: { id: "" }, order: 12_345_678 } })
  yield* write("instructions", hideNumbers, { instructions: "Ring 5550100", metadata: { customer: { id: "" } } })
  const erase = (more) => Retention.erase({ metadata: { "customer.id": 12_345_678, ...more } })
  const { failures, sessionIds } = yield* erase()
  expect([sessionIds, idsOf(failures)]).toEqual([[], ["changed", "dropped"]])
  expect((yield* erase({ shop: "b" })).failures).toEqual([])
})

test("an erasure that fails part way is finished by a server, which spares a later call of the same id", function* (pathOf) {
  const store = yield* EventStore
  for (const id of ["one", "two", "three"]) yield* writeLog(id, ada, said("Quill"), ended())
  const dying = { ...store, remove: (id) => Effect.andThen(store.remove(id), Effect.die("killed")) }
  yield* Effect.exit(Effect.provideService(Retention.erase({ metadata: where }), EventStore, dying))
  const left = yield* found({})
  expect(left).toHaveLength(2)
  yield* Effect.andThen(store.remove(left[0]), writeLog(left[0], { ...bob, atMs: 9000 }, ended()))
  yield* Retention.finishErasures
  expect([yield* found({}), filesWith(dirname(pathOf("one")), "Quill"), yield* store.marks.names]).toEqual([
    [left[0]],
    [],
    []
  ])
})
