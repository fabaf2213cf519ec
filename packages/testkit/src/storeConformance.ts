import { Effect, Equal, Exit, Result, Scope, Stream } from "effect"
import { EventStore } from "effect-duplex"
import type { LogFormat, SessionEvent, StoreError } from "effect-duplex/protocol"
import * as Base64 from "effect/encoding/Base64"
import { turnBased } from "#protocol/capabilities"
import { check, type ConformanceCheck, same } from "./internal/conformance.ts"

type Attempt = Effect.Effect<unknown, StoreError, EventStore | Scope.Scope>
type Body = { readonly type: string } & Record<string, unknown>

/** Records as a journal would hand them over. */
const records = (sessionId: string, from: number, ...bodies: ReadonlyArray<Body>) =>
  bodies.map((body, index) => {
    const sequence = from + index
    return {
      id: `${sessionId}:${sequence}`,
      sessionId,
      sequence,
      recordedAtMs: 1000 + sequence,
      sessionTimeMs: sequence,
      ...body
    }
  }) as unknown as ReadonlyArray<LogFormat.StoredEvent>

const started: Body = {
  type: "session.started",
  formatVersion: 1,
  provider: "conformance",
  tools: [],
  capabilities: turnBased
}
const ended: Body = { type: "session.ended", reason: "done", by: "host" }
const said = (text: string): Body => ({ type: "transcript", role: "user", text })

const format = { encoding: "pcm_s16le", sampleRate: 8000, channels: 1 }
const chunkOf = (byteLength: number) => ({ streamId: "s", sequence: 0, ...format, startSample: 0, byteLength })

const read = (sessionId: string, afterSequence?: number) =>
  EventStore.use((store) => Stream.runCollect(store.read(sessionId, { afterSequence })))
const sequences = (events: ReadonlyArray<SessionEvent>) => events.map((event) => event.sequence)

const reasonOf = <A, R>(effect: Effect.Effect<A, StoreError, R>) =>
  Effect.match(effect, { onSuccess: () => "success", onFailure: (error) => error.reason._tag })

/** Each of the attempts, in turn, must have that outcome. */
const comesTo = (
  outcome: StoreError["reason"]["_tag"] | "success",
  what: string,
  ...attempts: ReadonlyArray<Attempt>
) => Effect.forEach(attempts, (attempt) => Effect.flatMap(reasonOf(attempt), (found) => same(what, found, outcome)))

const listed = EventStore.use((store) => Stream.runCollect(store.list))

const writeLog = Effect.fnUntraced(function* (sessionId: string, ...bodies: ReadonlyArray<Body>) {
  const writer = yield* (yield* EventStore).create(sessionId)
  yield* writer.append(records(sessionId, 1, ...bodies))
  yield* writer.flush
  return writer
})

/** What every `EventStore` must do. Run each check against a store that is empty, with any test runner. */
export const storeConformance: ReadonlyArray<ConformanceCheck<EventStore, StoreError>> = [
  check("gives back what was appended, in order, before any flush", function* () {
    const writer = yield* (yield* EventStore).create("a")
    const first = records("a", 1, started, said('a "quote", a \\, a\nbreak, \u2028, \0, \ud800 and 🎉'))
    const second = records("a", 3, {
      type: "tool.progress",
      callId: "c",
      update: { deep: [1, null, { x: 0.5 }] },
      correlationId: "c"
    })
    yield* writer.append(first)
    yield* writer.append(second)
    yield* same("the records", yield* read("a"), [...first, ...second])
    yield* same("a new writer", [writer.epoch, writer.lastSequence], [1, 0])
  }),

  check("keeps PCM byte for byte, and audio records that have none", function* () {
    const data = Uint8Array.from({ length: 300_000 }, (_, index) => index % 251)
    const chunk = chunkOf(data.length)
    const input = { type: "audio.input", chunk: { ...chunk, data: Base64.encode(data) } }
    yield* writeLog("a", started, input, { type: "audio.output", chunk })
    const chunks = (yield* read("a", 1)).map((event) => "chunk" in event && event.chunk)
    yield* same("the chunks", chunks, [{ ...chunk, data }, chunk])
  }),

  check("reads from after any sequence", function* () {
    yield* writeLog("a", started, ...Array.from({ length: 2499 }, (_, index) => said(`line ${index}`)))
    for (const after of [0, 1, 1234, 2499, 2500, 9999]) {
      const expected = Array.from({ length: Math.max(0, 2500 - after) }, (_, index) => after + 1 + index)
      yield* same(`the sequences after ${after}`, sequences(yield* read("a", after)), expected)
    }
  }),

  check("keeps records of a type that it does not know", function* () {
    yield* writeLog("a", started, { type: "from.the.future", answer: 42 })
    const [event] = yield* read("a", 1)
    yield* same("the record", event?.type === "unknown" && [event.record.type, event.record.answer], [
      "from.the.future",
      42
    ])
  }),

  check("refuses a log of a newer format", function* () {
    yield* writeLog("a", { ...started, formatVersion: 9999 })
    yield* comesTo("NewerFormat", "reading", read("a"))
  }),

  check("creates an id once, however many ask at the same time", function* () {
    const store = yield* EventStore
    const results = yield* Effect.replicateEffect(reasonOf(store.create("a")), 5, { concurrency: "unbounded" })
    yield* same("the results", results.toSorted(), [...Array(4).fill("AlreadyExists"), "success"])
    yield* Effect.scoped(writeLog("b", started, ended))
    yield* comesTo("AlreadyExists", "creating a finished session", store.create("b"))
  }),

  check("refuses ids that are not valid, and says when one is unknown", function* () {
    const store = yield* EventStore
    for (const id of ["", "../a", "a/b", "a.b", "a b", "é", "a\n", "a".repeat(129)]) {
      yield* comesTo("InvalidId", `the id ${JSON.stringify(id)}`, store.create(id), store.takeOver(id), read(id))
    }
    yield* comesTo("NotFound", "an unknown id", read("a"), store.takeOver("a"))
    yield* comesTo("success", "the longest id", store.create("a".repeat(128)))
  }),

  check("passes over a batch that is sent again, and refuses a gap", function* () {
    const writer = yield* writeLog("a", started, said("one"))
    yield* writer.append(records("a", 2, said("one"), said("two")))
    yield* comesTo("OutOfOrder", "a gap", writer.append(records("a", 5, said("five"))))
    yield* same("the sequences", sequences(yield* read("a")), [1, 2, 3])
  }),

  check("never has two writers for a session", function* () {
    const old = yield* writeLog("a", started)
    const taken = yield* Effect.result((yield* EventStore).takeOver("a"))
    const outcome = [
      Result.isSuccess(taken) ? "success" : taken.failure.reason._tag,
      yield* reasonOf(old.append(records("a", 2, said("late"))))
    ]
    const fenced = Equal.equals(outcome, ["success", "TakenOver"])
    yield* same("a takeover, then the old writer", outcome, fenced ? outcome : ["WriterAlive", "success"])
    yield* same("the sequences", sequences(yield* read("a")), fenced ? [1] : [1, 2])
  }),

  check("keeps a live writer from one who will not fence it off", function* () {
    const old = yield* writeLog("a", started)
    yield* comesTo("WriterAlive", "the takeover", (yield* EventStore).takeOver("a", { unlessAlive: true }))
    yield* old.append(records("a", 2, said("still here")))
  }),

  check("lets a log be continued under a higher epoch once its writer is gone", function* () {
    const store = yield* EventStore
    const scope = yield* Scope.make()
    const first = yield* Scope.provide(writeLog("a", started, said("one")), scope)
    yield* Scope.close(scope, Exit.void)
    yield* comesTo("TakenOver", "the released writer", first.append(records("a", 3, said("late"))))
    let epoch = first.epoch
    for (const sequence of [3, 4]) {
      yield* Effect.scoped(
        Effect.gen(function* () {
          const writer = yield* store.takeOver("a")
          yield* same("the new writer", [writer.epoch > epoch, writer.lastSequence], [true, sequence - 1])
          epoch = writer.epoch
          yield* writer.append(records("a", sequence, { type: "session.resumed", epoch }))
        })
      )
    }
    yield* same("the sequences", sequences(yield* read("a")), [1, 2, 3, 4])
  }),

  check("does not reopen a log that has ended", function* () {
    yield* Effect.scoped(writeLog("a", started, ended))
    yield* comesTo("Ended", "the takeover", (yield* EventStore).takeOver("a"))
  }),

  check("deletes a log that has ended, and not a live one", function* () {
    const store = yield* EventStore
    yield* Effect.scoped(writeLog("a", started, ended))
    yield* writeLog("live", started)
    const outcomes = yield* Effect.forEach(["live", "a", "a", "../a"], (id) => reasonOf(store.remove(id)))
    yield* same("the deletions", outcomes, ["WriterAlive", "success", "NotFound", "InvalidId"])
    const left = (yield* listed).map((each) => each.sessionId)
    yield* same("what is left", left, ["live"])
    yield* writeLog("a", started)
    yield* same("a new log of that id", sequences(yield* read("a")), [1])
  }),

  check("strips the PCM, and nothing else, from a log that has ended", function* () {
    const store = yield* EventStore
    const chunk = { ...chunkOf(6), audible: false }
    const audio = { type: "audio.input", chunk: { ...chunk, data: "AAAAAAAA" } }
    yield* Effect.scoped(writeLog("a", started, audio, { type: "from.the.future", answer: 42 }, ended))
    yield* writeLog("live", started, audio)
    const [first, second, ...rest] = yield* read("a")
    yield* comesTo("NotEnded", "stripping a live log", store.strip("live"))
    yield* store.strip("a")
    yield* same("the log", yield* read("a"), [{ ...first, audioRetention: "metadata" }, { ...second, chunk }, ...rest])
  }),

  check("replaces records and their samples, if it can amend, and goes on afterwards", function* () {
    const audio = (chunk: object): Body => ({ type: "audio.input", chunk: { ...chunkOf(6), ...chunk } })
    const writer = yield* writeLog(
      "a",
      started,
      audio({ data: "AQEBAQEB" }),
      said("secret"),
      audio({ data: "AgICAgIC" })
    )
    if (writer.amend === undefined) return
    const found = Effect.map(read("a", 1), (events) =>
      events.map((event) =>
        "chunk" in event ? (event.chunk.lost ?? event.chunk.data?.[0]) : "text" in event && event.text
      )
    )
    yield* writer.amend(records("a", 2, audio({ lost: "redacted" }), said("[hidden]")))
    yield* writer.append(records("a", 5, audio({ data: "AwMDAwMD" })))
    yield* same("the amended log", yield* found, ["redacted", "[hidden]", 2, 3])
    yield* writer.amend(records("a", 2, audio({ data: "BAQEBAQE" })))
    yield* same("the log with samples put back", yield* found, [4, "[hidden]", 2, 3])
  }),

  check("keeps marks, if it has them", function* () {
    const { marks } = yield* EventStore
    if (marks === undefined) return
    for (const text of ["first", "second"]) yield* marks.write("a", text, { unlessThere: true })
    for (const text of ["first", "second"]) yield* marks.write("b", text)
    yield* same("the marks", yield* Effect.forEach(["a", "b", "c"], marks.read), ["first", "second", undefined])
    yield* marks.remove("a")
    yield* same(
      "what is left",
      (yield* marks.names).filter((name) => name.length === 1),
      ["b"]
    )
  }),

  check("lists sessions, the newest first", function* () {
    yield* same("an empty store", yield* listed, [])
    yield* writeLog("older", started, said("one"), ended)
    yield* writeLog("newer", { ...started, recordedAtMs: 5000 })
    const rows = (yield* listed).map((s) => [s.sessionId, s.provider, s.startedAtMs, s.durationMs, s.endReason])
    yield* same("the list", rows, [
      ["newer", "conformance", 5000, 1, undefined],
      ["older", "conformance", 1001, 3, "done"]
    ])
  })
]
