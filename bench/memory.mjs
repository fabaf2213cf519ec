// node --expose-gc bench/memory.mjs
// The heap over one six-hour call on a virtual clock, and over 10,000 short calls. The real adapter talks to the mock
// model in this process, and every frame is logged to a folder.
import { EventEmitter } from "node:events"
import { readdirSync, rmSync, truncateSync } from "node:fs"
import { setImmediate as nextTurn } from "node:timers/promises"
import { noiseFrame } from "./clock.mjs"
import { Realtime } from "./model.mjs"
import { load } from "./project.mjs"
import { memory, printTable, tempFolder } from "./rig.mjs"

const { Effect, Layer } = await load("effect")
const { TestClock } = await load("effect/testing")
const { Harness, RealtimeSocket, Session } = await load("effect-duplex")
const { NodePlatform } = await load("effect-duplex/node")
const { OpenAiRealtime } = await load("effect-duplex/providers")
const { JsonlStore } = await load("effect-duplex/stores")

const directory = tempFolder()
const filesOf = (id) =>
  readdirSync(directory).flatMap((name) => (name.startsWith(`${id}.`) ? [`${directory}/${name}`] : []))
const mic = noiseFrame()
let model

const sockets = Layer.succeed(RealtimeSocket, {
  connect: (_, listener) =>
    Effect.sync(() => {
      const ws = Object.assign(new EventEmitter(), { send: (frame) => listener.onMessage(frame) })
      const close = () => queueMicrotask(() => listener.onClose({ code: 1000, reason: "" }))
      model = new Realtime(ws)
      return { send: (frame) => ws.emit("message", frame), close, terminate() {} }
    })
})

const services = Layer.merge(
  Harness.layer(),
  Layer.provide(OpenAiRealtime.layer({ url: "ws://mock.invalid" }), sockets)
).pipe(Layer.provide(JsonlStore.layer({ directory })), Layer.provide(NodePlatform.layer))

const rows = []
const sample = (when) => {
  const { arrayBuffers, heapUsed } = memory()
  rows.push([when, (heapUsed / 2 ** 20).toFixed(2), (arrayBuffers / 2 ** 20).toFixed(2)])
}

const open = Effect.tap(Session.start(), (session) =>
  Effect.andThen(session.ready, Effect.forkScoped(session.forEachOutput(() => {})))
)
const talk = (session, frames) => {
  for (let frame = 0; frame < frames; frame++) {
    model.tick()
    session.sendAudioUnsafe(mic)
  }
}

const longCall = Effect.gen(function* () {
  const session = yield* open
  for (let second = 1; second <= 6 * 3600; second++) {
    talk(session, 50)
    // More than a batch, which waits for the clock: only a write that is under way is waited for.
    while ((yield* session.stats).pendingAppends > 40) yield* Effect.promise(() => nextTurn())
    yield* TestClock.adjust("1 second")
    // The whole log would take gigabytes.
    if (second % 60 === 0) filesOf(session.id).forEach((file) => truncateSync(file))
    if ([360, 3600, 3 * 3600, 6 * 3600].includes(second)) sample(`one call, after ${second / 60} minutes`)
  }
  const { reason } = yield* session.close()
  if (reason !== "closed") throw new Error(`The call ended early: ${reason}`)
})

const shortCalls = Effect.gen(function* () {
  for (let count = 1; count <= 10_000; count++) {
    const { id } = yield* Effect.scoped(Effect.tap(open, (session) => Effect.sync(() => talk(session, 10))))
    filesOf(id).forEach((file) => rmSync(file))
    if ([1000, 5000, 10_000].includes(count)) sample(`after ${count} calls`)
  }
})

await longCall.pipe(Effect.scoped, Effect.provide(services), Effect.provide(TestClock.layer()), Effect.runPromise)
await shortCalls.pipe(Effect.provide(services), Effect.runPromise)
printTable(["when", "heap, MB", "buffers, MB"], rows)
