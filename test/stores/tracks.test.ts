import { readdirSync, readFileSync, rmSync, truncateSync, utimesSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { expect, it } from "@effect/vitest"
import { Effect, Layer, Logger, Stream } from "effect"
import { EventStore } from "effect-duplex"
import { NodePlatform } from "effect-duplex/node"
import { JsonlStore } from "effect-duplex/stores"
import { tone } from "effect-duplex/testkit"
import { DiskOf } from "#stores/jsonl/room"
import { tempDirectory } from "../support/files.ts"
import { reasonOf, sessionOn } from "../support/harness.ts"
import { chunk, ended, log, said, started } from "../support/records.ts"
import { jsonl } from "../support/stores.ts"

const audio = (type, fill) => ({
  type,
  chunk: chunk("s", 0, 0, { byteLength: 100, audible: true, data: Buffer.alloc(100, fill).toString("base64") })
})
const records = log(
  started,
  audio("audio.input", 1),
  audio("audio.output", 2),
  audio("audio.input", 3),
  said("user", "Hi")
)

const written = Effect.gen(function* () {
  const made = yield* jsonl()
  yield* Effect.scoped(Effect.flatMap(made.store.create("a"), (writer) => writer.append(records)))
  const found = (pcm) =>
    Effect.map(Stream.runCollect(made.store.read("a", { pcm })), (events) =>
      events.slice(1).map(({ chunk, text }) => text ?? chunk?.lost ?? chunk?.data?.[99] ?? "kept")
    )
  return { ...made, found, track: join(made.directory, "a.caller.audio") }
})

const flip = (track) => {
  writeFileSync(track, readFileSync(track).fill(9, 10, 11))
  utimesSync(track, new Date(), new Date(Date.now() + 1000))
}

it.live.each([
  ["missing", (track) => rmSync(track), ["missing", 2, "missing"]],
  ["short", (track) => truncateSync(track, 150), [1, 2, "missing"]],
  ["changed", flip, ["damaged", 2, 3]]
])("a track that is %s costs only that audio", ([, spoil, expected]) =>
  Effect.gen(function* () {
    const { found, track } = yield* written
    spoil(track)
    expect(yield* found(true)).toEqual([...expected, "Hi"])
    expect(yield* found(false)).toEqual([...expected.map((each) => (each > 0 ? "kept" : each)), "Hi"])
  })
)

it.live("a resumed call adds to its tracks after whatever a crash left in them", () =>
  Effect.gen(function* () {
    const { found, store, track } = yield* written
    writeFileSync(track, "torn", { flag: "a" })
    const more = log(...records, audio("audio.input", 4)).slice(-1)
    yield* (yield* store.takeOver("a")).append(more)
    expect(yield* found(true)).toEqual([1, 2, 3, "Hi", 4])
  })
)

it.live.each([
  ["strip", ["a.jsonl"]],
  ["remove", []]
])("%s leaves no track", ([action, left]) =>
  Effect.gen(function* () {
    const { directory, found, store } = yield* written
    yield* Effect.scoped(Effect.flatMap(store.takeOver("a"), (writer) => writer.append(log(...records, ended))))
    yield* store[action]("a")
    expect(readdirSync(directory)).toEqual(left)
    if (action === "strip") expect((yield* found(true)).slice(0, 4)).toEqual(["kept", "kept", "kept", "Hi"])
  })
)

it.live("a disk that is filling up fails the check first, and then keeps its last room for words", () =>
  Effect.gen(function* () {
    const disk = { size: 1e9, free: 5e7 }
    const directory = yield* tempDirectory
    const store = JsonlStore.layer({ directory }).pipe(
      Layer.provide(Layer.succeed(DiskOf, () => Effect.succeed(disk))),
      Layer.provide(NodePlatform.layer)
    )
    const lossOnNewStore = Effect.fnUntraced(function* (id) {
      const services = yield* Layer.build(Layer.fresh(store))
      const session = yield* sessionOn(services, { id })
      yield* Effect.all([session.sendAudio(tone(20)), session.sendText("Hi")])
      const { check } = yield* Effect.provideContext(Effect.service(EventStore), services)
      return [yield* reasonOf(check), (yield* session.history()).find((event) => event.chunk).chunk.lost]
    })
    expect(yield* lossOnNewStore("a")).toEqual(["Unavailable", undefined])
    disk.free = 1e7
    expect(yield* lossOnNewStore("b")).toEqual(["Unavailable", "not_stored"])
  }).pipe(Effect.provide(Logger.layer([])))
)
