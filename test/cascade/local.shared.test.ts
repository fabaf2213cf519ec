// A whole cascade on the local engines, in real time, with people's speech.
import { expect, layer } from "@effect/vitest"
import { Bytes, Effect, Layer, Stream } from "effect"
import { Cascade } from "effect-duplex/cascade"
import { LocalEngines } from "effect-duplex/local"
import { waitForEvent } from "effect-duplex/testkit"
import { LanguageModel } from "effect/ai"
import { sounds } from "../local/sounds.ts"
import { reportOf } from "../support/cascade.ts"
import { logged, rig } from "../support/harness.ts"
import { readSpeech, say, silence, spoken, throughG711, withSilence, wordErrorRate } from "../support/speech.ts"

const callWith = Effect.fnUntraced(function* (answer) {
  const streamText = () => Stream.make({ type: "text-delta", id: "t", delta: answer })
  const model = Layer.effect(LanguageModel.LanguageModel, LanguageModel.make({ generateText: Effect.die, streamText }))
  const session = yield* (yield* rig({ provider: Layer.provide(Cascade.layer(), model) })).start()
  return { session, send: (data) => session.sendAudio({ data, sampleRate: 16_000 }) }
})

/** What the caller is taken to have said, by the time of the first answer. */
const heardIn = Effect.fnUntraced(function* (pcm) {
  const { send, session } = yield* callWith("Fine.")
  yield* send(pcm)
  yield* waitForEvent(session, "audio.output", { timeout: "30 seconds" })
  const { messages } = yield* reportOf(session)
  return messages.flatMap((message) => (message.role === "user" ? message.text : [])).join(" ")
}, Effect.scoped)

const lines = {
  "on a clean line": Effect.succeed,
  "through G.711": throughG711,
  "with two seconds of silence around it": (pcm) => Effect.succeed(withSilence(pcm, 2))
}

layer(LocalEngines.layer, { excludeTestServices: true, timeout: "2 minutes" })("a local cascade", (it) => {
  for (const [line, transmit] of Object.entries(lines)) {
    it.effect(`gets at most 15% of real speech's words wrong, ${line}`, () =>
      Effect.gen(function* () {
        const pairs = []
        for (const [name, words] of Object.entries(spoken)) {
          pairs.push([words, yield* heardIn(yield* transmit(yield* readSpeech(name)))])
        }
        expect(wordErrorRate(pairs), JSON.stringify(pairs)).toBeLessThanOrEqual(0.15)
      })
    )
  }

  it.effect("makes no turn and no words of silence, noise, hum, music or a cough", () =>
    Effect.gen(function* () {
      const { send, session } = yield* callWith("Fine.")
      const noises = Object.values(sounds).map((sound) => sound(3))
      yield* send(Bytes.concat([...noises, silence(1), yield* say("Is there parking?", "slt"), silence(1)]))
      yield* waitForEvent(session, "audio.output", { timeout: "30 seconds" })
      const ofCaller = (yield* logged(session, "transcript$|speech.started")).filter(({ role }) => role !== "assistant")
      expect(ofCaller.map((event) => event.text ?? event.type)).toEqual(["speech.started", "Is there parking?"])
    })
  )

  it.effect('talks on through "uh-huh" and "okay", and stops at "wait"', () =>
    Effect.gen(function* () {
      const { send, session } = yield* callWith("This is one more sentence of a long answer. ".repeat(20))
      yield* Effect.andThen(session.sendText("Hi"), waitForEvent(session, "audio.output"))
      for (const words of ["uh-huh", "okay", "wait"]) {
        expect(yield* logged(session, "audio.interrupted"), words).toEqual([])
        yield* Effect.andThen(send(withSilence(yield* say(words, "slt"), 1)), Effect.sleep("2 seconds"))
      }
      expect(yield* logged(session, "audio.interrupted")).toHaveLength(1)
    })
  )
})
