import { Context, Effect, Layer, Stream } from "effect"
import { EventStore, Harness, Session, TextToSpeech } from "effect-duplex"
import { advanceUntilDone, Simulator, tone } from "effect-duplex/testkit"
import { fakeEngines, wait } from "./cascade.ts"
import { logged, rig, watch } from "./harness.ts"
import { wires } from "./wires.ts"

export const everyProvider = [...wires, "cascade"]

export const clip = (ms) => ({ data: tone(ms, { hertz: 300 }), sampleRate: 24_000 })

/** A voice that takes 50 ms for each character. */
export const voice = (speak = (text) => Stream.make({ ...clip(50 * text.length), channels: 1 }), more = {}) =>
  Layer.succeed(TextToSpeech, { model: "reader", open: () => Effect.succeed({ speak }), ...more })

export const sourceOf = (streamId) =>
  streamId.startsWith("duplex-host-hold") ? "hold" : streamId.startsWith("duplex-host") ? "host" : "agent"

/** Listens to a session as a player does. `heard()` gives who was audible, in order, and for how many ms. */
export const listen = Effect.fnUntraced(function* (session) {
  const { items } = yield* watch(session.output)
  const heard = () => {
    const cuts = new Map(
      items.flatMap((item) => (item.type === "audio" ? [] : [[item.streamId, item.heardThroughSample]]))
    )
    const runs = []
    for (const { data, sampleRate, startSample, streamId } of items.flatMap((item) => item.chunk ?? [])) {
      const samples = Math.min(data.length / 2, (cuts.get(streamId) ?? Infinity) - startSample)
      if (samples <= 0 || data.every((byte) => byte === 0)) continue
      if (runs.at(-1)?.[0] !== sourceOf(streamId)) runs.push([sourceOf(streamId), 0])
      runs.at(-1)[1] += (samples * 1000) / sampleRate
    }
    return runs.map(([who, ms]) => [who, Math.round(ms / 100) * 100])
  }
  return { items, heard, speakers: () => heard().map(([who]) => who) }
})

/** A provider whose model gives those answers in turn. Each is a list of `{ say }`, for a second, and `{ call }`. */
const providerOf = (name, answers) => {
  if (name === "cascade") {
    const steps = answers.map((answer) => answer.map((step) => step.say?.padEnd(20, ".") ?? step))
    return fakeEngines({ answers: steps, hears: () => "A table for two, please" }).provider()
  }
  const turns = answers.map((steps) => ({
    steps: steps.map((step) => (step.say ? { ...step, durationMs: 1000 } : step))
  }))
  return Simulator.layerProvider({ wire: name, scenario: { turns, latencyMs: 200 } })
}

/** What a test does with a session whose caller has an open microphone. */
export const attend = Effect.fnUntraced(function* (session) {
  const line = { isTalking: false }
  const [speech, quiet] = [tone(100, { hertz: 200 }), new Uint8Array(4800)]
  const frame = Effect.suspend(() => session.sendAudio(line.isTalking ? speech : quiet))
  yield* Effect.forkScoped(Effect.ignore(Effect.forever(Effect.delay(frame, 100))))
  const talk = (ms) =>
    Effect.acquireUseRelease(
      Effect.sync(() => (line.isTalking = true)),
      () => wait(ms),
      () => Effect.sync(() => (line.isTalking = false))
    )
  return { session, talk, events: (pattern) => logged(session, pattern), ...(yield* listen(session)) }
})

export const callOn = Effect.fnUntraced(function* (name, answers, options = {}) {
  const made = yield* rig({ provider: providerOf(name, answers) })
  const session = yield* advanceUntilDone(Effect.tap(made.start({ id: "a", ...options }), (each) => each.ready))
  const anotherNode = Layer.provide(Layer.fresh(Harness.layer()), Layer.succeed(EventStore, made.store.inner))
  const resume = Effect.flatMap(Layer.build(anotherNode), (node) =>
    advanceUntilDone(Effect.provideContext(Session.resume("a", options), Context.merge(made.services, node)))
  )
  return { ...made, ...(yield* attend(session)), resume }
})

export const begin = (effect) => Effect.forkScoped(effect, { startImmediately: true })
