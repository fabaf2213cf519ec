// node bench/holdLongCall.mjs FOLDER phone|browser HOURS
// Holds a long call in virtual time and leaves its log, "bench", in FOLDER.
// Every 12 s the caller speaks for 3.5 s and the model answers for 5 s. Every third turn calls a tool.
import { load } from "./project.mjs"
import { capabilities } from "./rig.mjs"

const { Clock, Duration, Effect, Layer } = await load("effect")
const { Harness, Session, Tool, VoiceProvider } = await load("effect-duplex")
const { Chunker, G711 } = await load("effect-duplex/audio")
const { NodePlatform } = await load("effect-duplex/node")
const { JsonlStore } = await load("effect-duplex/stores")
const { tone } = await load("effect-duplex/testkit")

const [directory, kind, hours] = process.argv.slice(2)
const format = { sampleRate: kind === "phone" ? 8000 : 24_000, channels: 1 }
const law = kind === "phone" ? "mulaw" : undefined
const samplesIn = (ms) => (ms * format.sampleRate) / 1000
const onLine = (pcm) => (law ? G711.decode(law, G711.encode(law, pcm)) : pcm)
const noise = Int16Array.from({ length: samplesIn(20) }, (_, index) => Math.imul(index + 1, 2654435761) >> 26)
const [speech, quiet, answer] = [tone(20, format), new Uint8Array(noise.buffer), tone(250, format)].map(onLine)
const words = "I would like to move my booking to Thursday at seven".split(" ")
const usage = { inputTokens: 900, outputTokens: 120, totalTokens: 1020 }

// `TestClock` would take most of the time, as it lets every fiber run at each step.
let nowMs = 0
const [startMs, sleepers] = [Date.now() - hours * 3_600_000, new Set()]
const clock = {
  currentTimeMillisUnsafe: () => Math.round(startMs + nowMs),
  currentTimeNanosUnsafe: () => BigInt(clock.currentTimeMillisUnsafe()) * 1_000_000n,
  monotonicTimeNanosUnsafe: () => BigInt(nowMs * 1e6),
  currentTimeMillis: Effect.sync(() => clock.currentTimeMillisUnsafe()),
  currentTimeNanos: Effect.sync(() => clock.currentTimeNanosUnsafe()),
  monotonicTimeNanos: Effect.sync(() => clock.monotonicTimeNanosUnsafe()),
  sleep: (duration) =>
    Effect.callback((resume) => {
      const sleeper = { untilMs: nowMs + Duration.toMillis(duration), resume }
      sleepers.add(sleeper)
      return Effect.sync(() => sleepers.delete(sleeper))
    })
}

function pass(ms) {
  nowMs += ms
  for (const sleeper of sleepers) if (sleeper.untilMs <= nowMs && sleepers.delete(sleeper)) sleeper.resume(Effect.void)
}

let model
const provider = Layer.succeed(VoiceProvider, {
  id: "bench",
  capabilities,
  inputSampleRate: format.sampleRate,
  connect: (_, listener) =>
    Effect.sync(() => {
      ;(model = listener).emit({ type: "provider.ready", model: "bench" })
      return { sendAudio() {}, send: () => Effect.void, close: () => Effect.void }
    })
})

/** What happens in each 20 ms of a turn, beside the caller's frame. */
function scriptOf(session, turn) {
  const [heard, said] = [`caller_${turn}`, `agent_${turn}`]
  const stream = new Chunker(said, format)
  const steps = Array.from({ length: 600 }, () => [])
  const at = (ms, step) => steps[Math.round(ms / 20)].push(step)
  const emit = (ms, event) =>
    at(
      ms,
      Effect.sync(() => model.emit(event))
    )
  emit(0, { type: "speech.started", streamId: heard })
  emit(4000, { type: "speech.stopped", streamId: heard })
  for (const word of words) emit(4000, { type: "transcript.delta", role: "user", streamId: heard, delta: `${word} ` })
  emit(4000, { type: "transcript", role: "user", streamId: heard, text: words.join(" ") })
  if (turn % 3 === 2) {
    emit(4000, { type: "tool.requested", call: { callId: `call_${turn}`, name: "lookup", arguments: {} } })
  }
  emit(4200, { type: "response.state", state: "active" })
  for (let piece = 0; piece < 20; piece++) {
    emit(4300 + 60 * piece, { type: "transcript.delta", role: "assistant", streamId: said, delta: "word " })
    at(
      4300 + 60 * piece,
      Effect.sync(() => model.emitAudio({ ...stream.push(answer), law }))
    )
  }
  emit(5500, { type: "transcript", role: "assistant", streamId: said, text: "word ".repeat(20) })
  emit(5500, { type: "response.state", state: "idle" })
  emit(5500, { type: "usage", source: "response", usage })
  for (let ms = 200; ms <= 5000; ms += 200) {
    const report = { type: "playout.progress", streamId: said, playedThroughSample: samplesIn(ms), playing: ms < 5000 }
    at(4300 + ms, session.reportPlayout(report))
  }
  return steps
}

const lookup = Tool.make("lookup", { description: "Finds an order", handler: () => Effect.succeed({ status: "sent" }) })

const services = Layer.merge(Harness.layer(), provider).pipe(
  Layer.provide(JsonlStore.layer({ directory })),
  Layer.provide(NodePlatform.layer),
  Layer.provideMerge(Layer.succeed(Clock.Clock, clock))
)

await Effect.gen(function* () {
  const session = yield* Session.start({ id: "bench", tools: [lookup], limits: { maxDuration: Infinity } })
  yield* session.ready
  for (let turn = 0; turn < hours * 300; turn++) {
    for (const [frame, steps] of scriptOf(session, turn).entries()) {
      yield* session.sendAudio({ ...format, law, data: frame < 175 ? speech : quiet })
      for (const step of steps) yield* step
      if (steps.length > 0) yield* Effect.yieldNow
      // The disk takes no virtual time.
      if (frame === 200 || frame === 205 || frame === 599) yield* session.flush
      pass(20)
    }
  }
  yield* session.flush
  setInterval(pass, 20, 20).unref()
  yield* session.close()
}).pipe(Effect.scoped, Effect.provide(services), Effect.runPromise)
