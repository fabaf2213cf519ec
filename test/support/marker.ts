import { expect } from "@effect/vitest"
import { Effect, Layer, Schema } from "effect"
import { EventStore, Session, Task, Tool } from "effect-duplex"
import { RecordedTools, Replay, Shadow } from "effect-duplex/replay"
import { AfterCall, Retention, Search } from "effect-duplex/stores"
import { FakeProvider, Simulator, waitForEvent } from "effect-duplex/testkit"
import { eventually } from "./server.ts"

/** Each is planted as the person's name followed by this. */
const places = `metadata key instructions typed file spoken answer arguments progress result task error context host
  pressed note`.split(/\s+/)

/** The caller's audio spells the name. Its length keeps that the same in base64. */
const soundOf = (name) => Buffer.from(`${name}-audio`.padEnd(24, "!").repeat(200))

/** All the ways in which a store could spell something of that person's. */
export const spellingsOf = (name) => {
  const sound = soundOf(name).subarray(0, 24)
  return [name, sound.toString("base64"), sound.toString("hex"), btoa(`${name}-file`).slice(0, 12)]
}

/**
 * Holds a call that has the name wherever a caller's data can go, and makes a note, a replay, a shadow run and the index
 * of it. It needs a harness, its store and `FakeProvider`. A `durable` tool is called too.
 */
export const plant = Effect.fnUntraced(function* (name, durable?) {
  const mark = (place) => `${name}-${place}`
  const work = Effect.andThen(Tool.progress(mark("progress")), Task.start(Effect.succeed(mark("task"))))
  const parameters = Schema.Struct({ text: Schema.String })
  const tools = [
    Tool.make("look", { description: "", parameters, handler: () => Effect.succeed(mark("result")) }),
    Tool.make("work", { description: "", parameters, handler: () => work }),
    Tool.make("fail", { description: "", parameters, handler: () => Effect.fail(mark("error")) })
  ]
  const session = yield* Session.start({
    instructions: mark("instructions"),
    metadata: { customer: mark("metadata"), [mark("key")]: true },
    tools: durable ? [...tools, durable.tool] : tools
  })
  const model = yield* (yield* FakeProvider).latest
  const sound = { data: soundOf(name), sampleRate: 24_000 }
  yield* session.sendMessage([
    { type: "text", text: mark("typed") },
    { type: "file", mediaType: "text/plain", name: mark("file"), data: btoa(mark("file")) }
  ])
  yield* session.sendAudio(sound)
  yield* session.play(sound, { text: mark("host") })
  yield* session.appendContext({ kind: "background", text: mark("context") })
  yield* session.record({ type: "key.pressed", key: mark("pressed") })
  yield* model.emit({ type: "transcript", role: "user", text: mark("spoken") })
  for (const tool of tools) {
    const call = { callId: tool.name, name: tool.name, arguments: { text: mark("arguments") } }
    yield* model.emit({ type: "tool.requested", call })
  }
  yield* waitForEvent(session, "task.completed")
  yield* durable?.call(model, session) ?? Effect.void
  yield* model.emit({ type: "transcript", role: "assistant", text: mark("answer") })
  yield* session.close()

  const store = yield* EventStore
  const hook = AfterCall.layer({
    name: "crm",
    sinceMs: 0,
    run: ({ report }) => Effect.succeed(report.metadata.customer.replace("metadata", "note"))
  })
  const isNoted = Effect.map(store.notes.read(session.id), ([note]) => note?.value !== undefined)
  yield* Effect.provide(eventually(isNoted), hook)
  const recording = store.read(session.id)
  const rerun = { ...(yield* RecordedTools.make(recording, { pace: "instant" })), pace: "instant" }
  const replay = yield* Replay.run(recording, rerun)
  const vendor = yield* Layer.build(Simulator.layerProvider({ scenario: { turns: [], latencyMs: 0 } }))
  const shadow = yield* Effect.provideContext(Shadow.run(recording, { ...rerun, timeout: 500 }), vendor)
  const { sessions } = yield* Search.page({ text: mark("typed") })
  return { ids: [session.id, replay.sessionId, shadow.sessionId], found: sessions.map(({ sessionId }) => sessionId) }
}, Effect.scoped)

/** Plants two people, erases one, and looks for both in `dump`, which gives all that the store holds as text. */
export const checkErasing = Effect.fnUntraced(function* (dump, plantOne = plant) {
  const [ada] = [yield* plantOne("adalovelace"), yield* plantOne("bobkahn")]
  expect(ada.found.toSorted()).toEqual(ada.ids.toSorted())
  const among = (texts) =>
    Effect.map(dump, (all) => texts.filter((text) => all.toLowerCase().includes(text.toLowerCase())))
  const marksOf = (name) => places.map((place) => `${name}-${place}`)
  expect(yield* among(marksOf("adalovelace"))).toEqual(marksOf("adalovelace"))

  const erased = yield* Retention.erase({ metadata: { customer: "adalovelace-metadata" } })
  expect([erased.sessionIds.toSorted(), erased.failures]).toEqual([ada.ids.toSorted(), []])
  expect(yield* among([...spellingsOf("adalovelace"), ...ada.ids])).toEqual([])
  expect(yield* among(marksOf("bobkahn"))).toEqual(marksOf("bobkahn"))
  expect((yield* among(spellingsOf("bobkahn"))).length, "audio and files would be found too").toBeGreaterThan(1)
})
