import { expect, layer } from "@effect/vitest"
import { Effect, Layer } from "effect"
import { VoiceActivity } from "effect-duplex"
import { Moonshine, Silero } from "effect-duplex/local"
import { framesOf, hear, readSpeech, spoken, throughG711, withSilence, wordErrorRate } from "../support/speech.ts"
import { sounds } from "./sounds.ts"

/** Adds hiss at about 50 dB below full scale. */
const withHiss = (pcm) => {
  const hiss = new Int16Array(sounds.whiteNoise(Math.ceil(pcm.length / 32_000)).buffer)
  return new Uint8Array(new Int16Array(pcm.buffer).map((sample, index) => 0.9 * sample + hiss[index] / 40).buffer)
}

const lines = {
  "on a clean line": Effect.succeed,
  "through G.711": throughG711,
  "with two seconds of silence around it": (pcm) => Effect.succeed(withSilence(pcm, 2)),
  "with two seconds of hiss around it": (pcm) => Effect.succeed(withHiss(withSilence(pcm, 2)))
}

const options = { excludeTestServices: true, timeout: "2 minutes" }

layer(Layer.merge(Silero.layer, Moonshine.layer), options)("real speech", (it) => {
  for (const [line, transmit] of Object.entries(lines)) {
    it.effect(`is detected, and has at most 15% of its words wrong, ${line}`, () =>
      Effect.gen(function* () {
        const pairs = []
        for (const [name, words] of Object.entries(spoken)) {
          const pcm = yield* transmit(yield* readSpeech(name))
          const probabilities = yield* (yield* (yield* VoiceActivity).open).detect(framesOf(pcm))
          expect(probabilities.filter((probability) => probability > 0.5).length, name).toBeGreaterThan(25)
          pairs.push([words, yield* hear(pcm)])
        }
        expect(wordErrorRate(pairs), JSON.stringify(pairs)).toBeLessThanOrEqual(0.15)
      })
    )
  }
})
