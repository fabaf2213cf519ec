// node bench/resume.mjs FOLDER. Resumes the log "bench" there, and prints the time until the caller's audio is taken.
import { load } from "./project.mjs"

const { Effect, Layer } = await load("effect")
const { Harness, Session } = await load("effect-duplex")
const { NodePlatform } = await load("effect-duplex/node")
const { JsonlStore } = await load("effect-duplex/stores")
const { Simulator, tone } = await load("effect-duplex/testkit")

const services = Layer.merge(Harness.layer(), Simulator.layerProvider({ scenario: { turns: [] } })).pipe(
  Layer.provide(JsonlStore.layer({ directory: process.argv[2] })),
  Layer.provide(NodePlatform.layer)
)

await Effect.gen(function* () {
  const [start, cpu] = [performance.now(), process.cpuUsage()]
  const session = yield* Session.resume("bench", { limits: { maxDuration: Infinity } })
  yield* session.ready
  yield* session.sendAudio(tone(20))
  const { system, user } = process.cpuUsage(cpu)
  console.log(JSON.stringify({ seconds: (performance.now() - start) / 1000, cpu: (system + user) / 1e6 }))
}).pipe(Effect.scoped, Effect.provide(services), Effect.runPromise)
