/**
 * What search and notes must do on every store. Each check runs on an empty one.
 */
import { expect } from "@effect/vitest"
import { Clock, Effect, Layer, Stream } from "effect"
import { EventStore, Harness } from "effect-duplex"
import { AfterCall, Retention, Search } from "effect-duplex/stores"
import { turnBased } from "#protocol/capabilities"
import { reasonOf } from "../support/harness.ts"
import { ended, found, openLog, said, writeLog } from "../support/search.ts"

const check = (name, body) => ({ name, run: Effect.scoped(Effect.gen(body)) })

const finds = Effect.fnUntraced(function* (...cases) {
  for (const [filter, ids] of cases) expect(yield* found(filter), JSON.stringify(filter)).toEqual(ids)
})

export const searchChecks = [
  check("finds calls by time, end, failure, provider, agent and tool", function* () {
    const call = { callId: "c", name: "book", arguments: {} }
    const ready = { type: "provider.ready", provider: "spare", capabilities: turnBased, connection: 2 }
    yield* writeLog("a", { atMs: 1000 }, { type: "tool.requested", call }, ended("hung_up"))
    yield* writeLog("b", { atMs: 2000 }, { type: "agent.changed", agent: "billing" }, ready, ended("answer_failed"))
    yield* openLog("c", { atMs: 3000, provider: "other" })
    yield* finds(
      [{}, ["c", "b", "a"]],
      [{ sinceMs: 2000 }, ["c", "b"]],
      [{ untilMs: 2000 }, ["a"]],
      [{ endReason: "hung_up" }, ["a"]],
      [{ failed: true }, ["b"]],
      [{ failed: false }, ["c", "a"]],
      [{ damaged: true }, []],
      [{ provider: "fake" }, ["b", "a"]],
      [{ provider: "spare" }, ["b"]],
      [{ agent: "billing" }, ["b"]],
      [{ tool: "book" }, ["a"]],
      [{ tool: "boo" }, []],
      [{ tool: "book\0" }, []],
      [{ tool: "book", failed: true }, []]
    )
  }),

  check("finds calls by metadata, and lists it", function* () {
    const odd = `'"%_\\\0 \ud800${"x".repeat(20_000)}`
    const metadata = { customer: { id: 42, vip: true }, tags: ["new", "late"], "a=b": "c", [odd]: odd }
    yield* writeLog("a", { metadata }, ended())
    yield* writeLog("b", { atMs: 2000, metadata: { customer: { id: "420" }, a: "b=c", shadowOf: "a" } }, ended())
    yield* finds(
      [{ metadata: { "customer.id": "42" } }, ["a"]],
      [{ metadata: { "customer.id": 420 } }, ["b"]],
      [{ metadata: { "customer.vip": true, tags: "late" } }, ["a"]],
      [{ metadata: { "customer.id": 42, tags: "Late" } }, []],
      [{ metadata: { a: "b=c" } }, ["b"]],
      [{ metadata: { [odd]: odd } }, ["a"]],
      [{ metadata: { [odd]: `${odd}x` } }, []],
      [{ copyOf: "a" }, ["b"]]
    )
    expect((yield* Search.page({ untilMs: 2000 })).sessions).toMatchObject([{ metadata, endReason: "closed" }])
  }),

  check("finds and erases a call with huge or odd data, and the others beside it", function* () {
    const key = "k".repeat(100_000)
    const list = Array.from({ length: 40_000 }, (_, index) => index)
    const deep = Array.from({ length: 98 }).reduce((inner) => ({ a: inner }), 1)
    const metadata = { [key]: list, deep, customer: { id: 7 }, ...JSON.parse('{"__proto__":{"x":1}}') }
    const call = { callId: "c", name: `\0\ud800${"t".repeat(100_000)}`, arguments: {} }
    yield* writeLog("huge", { metadata }, { type: "tool.requested", call }, ended("\0\ud800"))
    yield* writeLog("plain", { atMs: 2000, metadata: { customer: { id: 42 } } }, ended())
    const value = { [key]: list.slice(0, 20_000) }
    yield* (yield* EventStore).notes.write("huge", { name: "crm", version: 1, attempts: 1, value })
    // The second time, an index answers.
    for (let time = 0; time < 2; time++) {
      yield* finds(
        [{ metadata: { "customer.id": 42 } }, ["plain"]],
        [{ metadata: { "customer.id": 7, [key]: 39_999, "__proto__.x": 1, [`deep${".a".repeat(98)}`]: 1 } }, ["huge"]],
        [{ metadata: { [key]: 40_000 } }, []],
        [{ notes: { [`crm.${key}`]: 5 }, tool: call.name }, ["huge"]]
      )
    }
    expect((yield* Retention.erase({ metadata: { [key]: 5 } })).sessionIds).toEqual(["huge"])
    expect(yield* found({})).toEqual(["plain"])
  }),

  check("searches past a call that has many megabytes of records", function* () {
    const progress = { type: "tool.progress", callId: "c", update: '"'.repeat(250_000) }
    yield* writeLog("long", {}, said("first"), ...Array(20).fill(progress), said("last"), ended())
    yield* finds([{ text: "first", damaged: false }, ["long"]], [{ text: "last" }, ["long"]])
  }),

  check("finds words in any case and script, and takes them as text", function* () {
    const fragment = (text, startMs) => ({ type: "transcript.fragment", role: "user", text, startMs, endMs: startMs })
    yield* writeLog("a", {}, said("Die Straße, ΟΔΟΣ, İstanbul, Привет"), said("予約したいです", "assistant"), ended())
    yield* writeLog("b", { atMs: 2000 }, said(`It's 100% "fine"\0 a_b c\\d`), said("Cafe\u0301  au\nlait"), ended())
    yield* writeLog("c", { atMs: 3000 }, fragment("a win", 0), fragment("dow seat, 100 axb", 100), ended())
    yield* writeLog("d", { atMs: 4000 }, { type: "transcript.delta", role: "user", delta: "cut sho" })
    yield* finds(
      ...["STRASSE", "οδοσ", "istanbul", "пРИВЕТ", "予約", "約"].map((text) => [{ text }, ["a"]]),
      ...["100%", "%", `it's`, `"fine"`, "a_b", "c\\d", "CAFÉ AU LAIT"].map((text) => [{ text }, ["b"]]),
      [{ text: "window seat" }, ["c"]],
      [{ text: "cut" }, ["d"]],
      [{ text: "привет 予約" }, []],
      [{ text: "'; DROP TABLE duplex_events; --" }, []]
    )
  }),

  check("gives each call once across pages, also when they start together and new ones come", function* () {
    for (let i = 0; i < 7; i++) yield* writeLog(`call-${i}`, { atMs: 1000 + (i >> 2) }, said(`n${i % 2}`), ended())
    const first = yield* Search.page({ limit: 2, text: "n0" })
    yield* writeLog("new", { atMs: 9000 }, said("n0"), ended())
    const second = yield* Search.page({ limit: 2, text: "n0", after: JSON.parse(JSON.stringify(first.next)) })
    const ids = [first, second].map((page) => page.sessions.map((each) => each.sessionId))
    expect([ids, second.next]).toEqual([
      [
        ["call-6", "call-4"],
        ["call-2", "call-0"]
      ],
      undefined
    ])
  }),

  check("follows a call as it goes on, ends, is stripped, is deleted and is made again", function* () {
    const store = yield* EventStore
    yield* Effect.scoped(
      Effect.gen(function* () {
        const add = yield* openLog("a", {}, said("one"))
        yield* finds([{ text: "one" }, ["a"]], [{ text: "two" }, []])
        yield* add(said("two"))
        yield* finds([{ text: "two" }, ["a"]], [{ failed: true }, []])
        yield* add(ended("provider_error"))
      })
    )
    yield* finds([{ text: "one", failed: true }, ["a"]])
    yield* store.strip("a")
    expect((yield* Search.page()).sessions).toMatchObject([{ audioRetention: "metadata", failed: true, durationMs: 3 }])
    yield* store.remove("a")
    yield* writeLog("a", {}, said("six"), said("ten"), ended("provider_error"))
    yield* finds([{ text: "one" }, []], [{ text: "six" }, ["a"]])
  })
]

/** The calls for which a process runs a hook, between its start and its stop. */
const hookedBy = Effect.fnUntraced(function* (name) {
  const ids = []
  const hook = AfterCall.layer({ name, run: ({ sessionId }) => void ids.push(sessionId) })
  yield* Effect.scoped(Layer.build(Layer.provide(hook, Harness.layer({ sweepEvery: Infinity }))))
  return ids.toSorted((a, b) => a.localeCompare(b))
})

export const noteChecks = [
  check("a new hook starts with the calls that end after it was first seen, also while it is down", function* () {
    const now = yield* Clock.currentTimeMillis
    yield* writeLog("old", { atMs: now - 30_000 }, ended())
    const add = yield* openLog("live", { atMs: now - 600_000 })
    expect(yield* hookedBy("crm")).toEqual([])
    yield* add({ ...ended(), sessionTimeMs: 700_000 })
    yield* writeLog("meanwhile", { atMs: now + 100_000 }, ended())
    expect([yield* hookedBy("crm"), yield* hookedBy("crm")]).toEqual([["live", "meanwhile"], []])
  }),

  check("keeps the first start of a hook", function* () {
    const { notes } = yield* EventStore
    const start = (atMs) => notes.hookStart("crm", { endedSinceMs: atMs, startedSinceMs: atMs - 1 })
    const starts = yield* Effect.forEach([10, 20, 30], start, { concurrency: "unbounded" })
    expect([...starts, yield* start(40)]).toEqual(Array(4).fill(starts[0]))
  }),

  check("a hook that has notes and no stored start still does the calls that it owed", function* () {
    const { notes } = yield* EventStore
    const now = yield* Clock.currentTimeMillis
    for (const [index, id] of ["before", "pending", "done", "owed"].entries()) {
      yield* writeLog(id, { atMs: now - 1_000_000 + index * 1000 }, ended())
    }
    yield* notes.write("pending", { name: "crm", version: 1, attempts: 40, dueAtMs: now - 1, error: "down" })
    yield* notes.write("done", { name: "crm", version: 1, attempts: 1 })
    expect([yield* hookedBy("crm"), yield* hookedBy("other")]).toEqual([["owed", "pending"], []])
  }),

  check("shows a call as failed while its hook has", function* () {
    const { notes } = yield* EventStore
    yield* writeLog("a", {}, ended())
    yield* notes.write("a", { name: "crm", version: 1, attempts: 12, error: "down", failed: true })
    yield* finds([{ failed: true }, ["a"]], [{ awaitsNote: "crm" }, []])
    expect((yield* Search.page()).sessions).toMatchObject([{ failed: true, failedNotes: ["crm"] }])
    yield* notes.write("a", { name: "crm", version: 2, attempts: 13 })
    yield* finds([{ failed: true }, []])
  }),

  check("lets one of two writers of a note win", function* () {
    const { notes } = yield* EventStore
    yield* writeLog("a", {}, ended())
    for (const version of [1, 2]) {
      const write = (attempts) => notes.write("a", { name: "crm", version, attempts, dueAtMs: 5 })
      const won = yield* Effect.forEach([1, 2, 3, 4], write, { concurrency: "unbounded" })
      expect(won.filter(Boolean)).toHaveLength(1)
      expect(yield* notes.read("a")).toEqual([{ name: "crm", version, attempts: won.indexOf(true) + 1, dueAtMs: 5 }])
    }
    expect(yield* notes.write("a", { name: "crm", version: 4, attempts: 1 })).toBe(false)
  }),

  check("finds calls by their notes, and those that still await one", function* () {
    const store = yield* EventStore
    for (const id of ["a", "b", "c"]) yield* writeLog(id, {}, ended())
    yield* writeLog("copy", { metadata: { replayOf: "a" } }, ended())
    yield* openLog("live", {})
    yield* finds([{ awaitsNote: "crm" }, ["c", "b", "a"]])
    const value = { outcome: "booked", text: "Wants a TERRACE\0" }
    yield* store.notes.write("a", { name: "crm", version: 1, attempts: 1, value })
    yield* store.notes.write("b", { name: "crm", version: 1, attempts: 1, dueAtMs: 5, error: "terrace" })
    yield* store.notes.write("c", { name: "mail", version: 1, attempts: 1 })
    yield* store.strip("a")
    yield* finds(
      [{ awaitsNote: "crm" }, ["c", "b"]],
      [{ awaitsNote: "mail" }, ["b", "a"]],
      [{ text: "terrace" }, ["a"]],
      [{ notes: { "crm.outcome": "booked" } }, ["a"]]
    )
    expect((yield* Search.page({ text: "terrace" })).sessions[0].notes).toEqual({ crm: value })
    expect(yield* Stream.runCount(store.list)).toBe(5)
  }),

  check("deletes notes with their log, and takes none without one", function* () {
    const store = yield* EventStore
    const note = { name: "crm", version: 1, attempts: 1, value: "private" }
    yield* writeLog("a", {}, ended())
    yield* Effect.andThen(store.notes.write("a", note), store.remove("a"))
    const refusals = [store.notes.write("a", note), store.notes.read("a"), store.notes.read("../a")]
    expect(yield* Effect.forEach(refusals, reasonOf)).toEqual(["NotFound", "NotFound", "InvalidId"])
    yield* writeLog("a", {}, ended())
    expect([yield* store.notes.read("a"), yield* found({ text: "private" })]).toEqual([[], []])
  })
]
