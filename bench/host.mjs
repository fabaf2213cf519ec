// node --expose-gc bench/host.mjs, after a build
// The host's speech, with a JSONL log: how soon a clip's first audio is out, what 100 calls on hold keep in memory, and
// how long a guardrail holds an answer back.
import { load } from "./project.mjs"
import { memory, printTable, spread, tempFolder } from "./rig.mjs"

const { Deferred, Effect, Layer, Stream } = await load("effect")
const { Guardrail, Harness, HoldSound, Session, Tool } = await load("effect-duplex")
const { NodePlatform } = await load("effect-duplex/node")
const { JsonlStore } = await load("effect-duplex/stores")
const { FakeProvider, Simulator, tone } = await load("effect-duplex/testkit")

const store = Layer.provide(JsonlStore.layer({ directory: tempFolder() }), NodePlatform.layer)
const run = (effect, provider = FakeProvider.layer()) =>
  Effect.runPromise(Effect.provide(Effect.scoped(effect), [Layer.provide(Harness.layer(), store), provider]))
const clip = (seconds, sampleRate) => ({ data: tone(1000 * seconds, { sampleRate }), sampleRate })
const start = (options) => Effect.tap(Session.start(options), (session) => session.ready)

/** From running `act` until the session's first audio. */
const firstAudioMs = Effect.fnUntraced(function* (session, act) {
  const first = yield* Deferred.make()
  const note = Effect.suspend(() => Deferred.succeed(first, performance.now()))
  yield* Effect.forkScoped(Stream.runForEach(session.output, () => note))
  const from = performance.now()
  yield* Effect.forkScoped(act, { startImmediately: true })
  return (yield* Deferred.await(first)) - from
})

const playOnce = (sound) =>
  Effect.scoped(Effect.flatMap(start(), (session) => firstAudioMs(session, session.play(sound))))

const clips = []
for (const [seconds, sampleRate] of [
  [5, 24_000],
  [5, 44_100],
  [600, 24_000]
]) {
  const ms = await run(Effect.replicateEffect(playOnce(clip(seconds, sampleRate)), 100))
  clips.push([`${seconds} s at ${sampleRate} Hz`, spread(ms, 1)])
}
printTable(["a clip, in 100 new calls", "first audio, ms"], clips)

const wait = Tool.make("wait", { description: "Waits", handler: () => Effect.never })

const onHold = Effect.fnUntraced(function* (count, sound) {
  const [firstFrames, before] = [new Set(), memory()]
  for (let n = 0; n < count; n++) {
    const session = yield* start({ tools: [wait] })
    yield* HoldSound.attach(session, { after: 100, sound })
    const note = ({ chunk }) => void (chunk?.startSample === 0 && firstFrames.add(chunk.data))
    yield* Effect.forkScoped(session.forEachOutput(note))
    const call = { callId: "c", name: "wait", arguments: {} }
    yield* (yield* (yield* FakeProvider).latest).emit({ type: "tool.requested", call })
  }
  yield* Effect.sleep(3000)
  const cpu = process.cpuUsage()
  yield* Effect.sleep(10_000)
  const [{ system, user }, after] = [process.cpuUsage(cpu), memory()]
  const grown = after.heapUsed + after.arrayBuffers - before.heapUsed - before.arrayBuffers
  return [count, firstFrames.size, (grown / 1e6).toFixed(0), ((user + system) / 1e4 / count).toFixed(1)]
})

console.log()
printTable(
  ["calls on hold, with 5 minutes of music (14 MB)", "copies of it", "memory added, MB", "CPU ms per call-second"],
  [await run(onHold(1, clip(300, 44_100))), await run(onHold(100, clip(300, 44_100)))]
)

const answerMs = (wire, seconds, holds) => {
  const turns = [{ steps: [{ say: "One two three four five six seven eight", durationMs: 1000 * seconds }] }]
  const call = Effect.gen(function* () {
    const session = yield* start()
    if (holds) yield* Guardrail.hold(session, { name: "all", check: () => Effect.succeed(Guardrail.pass) })
    return yield* firstAudioMs(session, session.sendText("Hello"))
  })
  return run(call, Simulator.layerProvider({ wire, scenario: { turns, latencyMs: 200, speed: 4 } }))
}

const held = []
for (const wire of ["openai-realtime", "grok-voice", "gemini-live"]) {
  const addedMs = async (seconds) => {
    const ms = []
    while (ms.length < 3) ms.push((await answerMs(wire, seconds, true)) - (await answerMs(wire, seconds, false)))
    return spread(ms, 0)
  }
  held.push([wire, await addedMs(2), await addedMs(10)])
}
console.log()
printTable(["a model at 4 times real time", "a 2 s answer is later by, ms", "a 10 s answer"], held)
