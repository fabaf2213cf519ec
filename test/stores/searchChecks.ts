/**
 * What search and notes must do on every store. Each check runs on an empty one.
 */
import { expect } from "@effect/vitest"
import { Effect, Stream } from "effect"
import { EventStore } from "effect-duplex"
import { Search } from "effect-duplex/stores"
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

export const noteChecks = [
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
