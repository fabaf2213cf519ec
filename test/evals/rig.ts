import { Context, Effect, Layer, Schema, Stream } from "effect"
import { EventStore, Harness, TextToSpeech, Tool } from "effect-duplex"
import { Eval } from "effect-duplex/evals"
import { Fold, Report } from "effect-duplex/history"
import { MemoryStore } from "effect-duplex/stores"
import { advanceUntilDone, Simulator, tone } from "effect-duplex/testkit"
import { LanguageModel } from "effect/ai"

/** A voice that takes 50 ms for each character. */
export const humming = Layer.succeed(TextToSpeech, {
  model: "hum",
  open: () =>
    Effect.succeed({ speak: (text) => Stream.make({ data: tone(50 * text.length), sampleRate: 24_000, channels: 1 }) })
})

export const say = (text, durationMs = 1000) => ({ say: text, durationMs })

/** Tools that note that they ran. */
export const restaurant = (deeds = [], { takesMs = 0, ...settings } = {}) =>
  ["find", "book", "refund"].map((name) =>
    Tool.make(name, {
      description: name,
      parameters: Schema.Struct({ people: Schema.optional(Schema.Int), time: Schema.optional(Schema.String) }),
      handler: () =>
        Effect.delay(
          Effect.sync(() => ({ done: deeds.push(name) })),
          takesMs
        ),
      ...settings
    })
  )

export const booking = {
  turns: [
    { on: "caller", heard: "A table for two", steps: [say("For when?")] },
    { on: "caller", heard: "At seven", steps: [{ call: "find", arguments: { people: 2, time: "19:00" } }] },
    { on: "tool_result", steps: [{ call: "book", arguments: { people: 2, time: "19:00" } }] },
    { on: "tool_result", steps: [say("It's booked, see you!")] },
    { on: "caller", heard: "Thanks", steps: [say("Goodbye.")] }
  ]
}

/** A text model that gives `answer(data, instructions)` as JSON. */
export const textModel = (answer) =>
  Layer.effect(
    LanguageModel.LanguageModel,
    LanguageModel.make({
      streamText: () => Stream.die("Not streamed"),
      generateText: ({ prompt: { content } }) =>
        Effect.sync(() => [
          { type: "text", text: JSON.stringify(answer(JSON.parse(content[1].content[0].text), content[0].content)) }
        ])
    })
  )

const prices = () => ({ inputText: 1, inputAudio: 1, cachedText: 1, cachedAudio: 1, outputText: 1, outputAudio: 1 })

/** A harness and a simulator, in virtual time. */
export const evalRig = Effect.fnUntraced(function* (scenario = booking, { wire, layers = [humming] } = {}) {
  const base = Layer.provideMerge(Harness.layer(), Layer.fresh(MemoryStore.layer))
  const services = yield* Layer.build(Layer.mergeAll(base, Simulator.layerProvider({ scenario, wire }), ...layers))
  const store = Context.get(services, EventStore)
  const within = (effect) => advanceUntilDone(Effect.provideContext(effect, services), 50)
  const all = (evals, options) => within(Eval.run(evals, { agent: { tools: restaurant() }, prices, ...options }))
  return {
    store,
    within,
    all,
    /** The one run of one eval, with its log's report. */
    once: Effect.fnUntraced(function* (definition, options?) {
      const [{ runs }] = yield* all(Eval.make("test", definition), options)
      return { ...runs[0], report: runs[0].sessionId && (yield* Fold.run(Report.make, store.read(runs[0].sessionId))) }
    })
  }
})

export const words = ({ messages }) => messages.map((message) => message.text ?? message.call.name)
