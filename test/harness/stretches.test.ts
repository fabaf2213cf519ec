import { expect, it } from "@effect/vitest"
import { Bytes, Context, Effect, Layer, Stream } from "effect"
import { EventStore } from "effect-duplex"
import { G711 } from "effect-duplex/audio"
import { NodePlatform } from "effect-duplex/node"
import { JsonlStore } from "effect-duplex/stores"
import { tone } from "effect-duplex/testkit"
import { tempDirectory } from "../support/files.ts"
import { call as start, logged, pass, reasonOf, settle, silence } from "../support/harness.ts"

/** A write ends a stretch, so those of the start must be over. */
const call = () => Effect.tap(start(), settle)

const send = Effect.fnUntraced(function* (session, frame, count) {
  for (let sent = 0; sent < count; sent++) yield* Effect.andThen(session.sendAudio(frame), pass(20))
})

/** For each record: when it began, over how long it came, how long it plays, and whether it has sound. */
const stretchesOf = (session, type = "audio.input") =>
  Effect.map(logged(session, type), (events) =>
    events.map(({ chunk, sessionTimeMs, spanMs = 0 }) => [sessionTimeMs, spanMs, chunk.byteLength / 48, chunk.audible])
  )

it.effect("a record covers up to a second of frames, and ends where sound starts or stops", () =>
  Effect.gen(function* () {
    const { session } = yield* call()
    yield* Effect.all([send(session, silence(20), 10), send(session, tone(20), 15), send(session, silence(20), 5)])
    yield* session.sendAudio(silence(2500))
    expect(yield* stretchesOf(session)).toEqual([
      [0, 180, 200, false],
      [200, 280, 300, true],
      [500, 80, 100, false],
      [600, 0, 1000, false],
      [600, 0, 1000, false],
      [600, 0, 500, false]
    ])
    const chunks = (yield* session.history({ pcm: true })).flatMap(({ chunk }) => chunk ?? [])
    expect(chunks.map(({ sequence }) => sequence)).toEqual([0, 1, 2, 3, 4, 5])
    expect(chunks[1].data).toEqual(Bytes.concat(Array(15).fill(tone(20))))
  })
)

it.effect("a stall, a skip and another stream each begin a new record", () =>
  Effect.gen(function* () {
    const { session } = yield* call()
    yield* Effect.all([send(session, tone(20), 2), pass(300), send(session, tone(20), 2)])
    yield* session.sendAudio({ data: tone(20), startSample: 24_000 })
    yield* session.sendAudio({ data: tone(20), streamId: "other" })
    expect((yield* stretchesOf(session)).map(([atMs, , ms]) => [atMs, ms])).toEqual([
      [0, 40],
      [340, 40],
      [380, 20],
      [380, 20]
    ])
  })
)

it.effect("the caller's sound is cut at an answer and at what the model hears, and not at a playout report", () =>
  Effect.gen(function* () {
    const { model, session } = yield* call()
    const speak = send(session, tone(20), 2)
    yield* Effect.all([speak, session.reportPlayout({ streamId: "old", playedThroughSample: 0 }), speak])
    yield* Effect.all([model.speak("a", 100), speak, model.emit({ type: "speech.stopped" }), settle, speak])
    expect((yield* stretchesOf(session)).map(([, , ms]) => ms)).toEqual([80, 40, 40])
  })
)

it.effect("the agent's pieces are joined only while they play without a break", () =>
  Effect.gen(function* () {
    const { model, session } = yield* call()
    const piece = (sequence) => {
      const position = { streamId: "a", sequence, startSample: 2400 * sequence }
      const chunk = { ...position, encoding: "pcm_s16le", sampleRate: 24_000, channels: 1, data: tone(100) }
      return model.emit({ type: "audio.output", chunk })
    }
    yield* Effect.all([piece(0), pass(30), piece(1), pass(170), piece(2), pass(101), piece(3)])
    expect(yield* stretchesOf(session, "audio.output")).toEqual([
      [0, 0, 300, true],
      [301, 0, 100, true]
    ])
  })
)

it.effect.each(["mulaw", "alaw"])("audio that came as %s is stored so, and read as PCM", (law) =>
  Effect.gen(function* () {
    const { session, store, stored } = yield* call()
    const codes = Uint8Array.from({ length: 160 }, (_, index) => index + 128)
    const data = G711.decode(law, codes)
    yield* Effect.andThen(session.sendAudio({ data: codes, encoding: law }), session.flush)
    expect(store.batches.flat().at(-1).chunk.data).toBe(Buffer.from(codes).toString("base64"))
    expect((yield* stored(session.id)).at(-1).chunk).toMatchObject({ data, law, sampleRate: 8000, byteLength: 320 })
    expect(yield* reasonOf(session.sendAudio({ data: codes, encoding: "ulaw" }))).toBe("InvalidInput")
  })
)

it.effect("a store's wrapper may copy a chunk or replace its data, and what it passes on is stored", () =>
  Effect.gen(function* () {
    const { session, store } = yield* call()
    const [said, replaced] = [tone(20), silence(20)]
    yield* Effect.andThen(session.sendAudio(said), session.flush)
    const batch = store.batches.flat()
    const keep = Effect.fnUntraced(function* (change) {
      const records = batch.map((record) => (record.chunk ? { ...record, chunk: change(record.chunk) } : record))
      const layer = Layer.provide(JsonlStore.layer({ directory: yield* tempDirectory }), NodePlatform.layer)
      const files = Context.get(yield* Layer.build(layer), EventStore)
      yield* Effect.scoped(Effect.flatMap(files.create(session.id), (writer) => writer.append(records)))
      return (yield* Stream.runCollect(files.read(session.id))).at(-1).chunk.data
    })
    const replace = (chunk) => Object.assign(chunk, { data: Buffer.from(replaced).toString("base64") })
    expect(yield* keep((chunk) => chunk)).toEqual(said)
    expect(yield* keep((chunk) => ({ ...chunk }))).toEqual(said)
    expect(yield* keep(replace)).toEqual(replaced)
  })
)
