import { readdirSync, readFileSync } from "node:fs"
import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { G711, Wav } from "effect-duplex/audio"
import { Converter, givenResampler } from "#audio/converter"
import { KeyToneFilter } from "#audio/keyTones"
import { keyTones, overTheLine, soundsIn } from "../support/phoneTones.ts"

const files = ["digits", "speech"].flatMap((folder) =>
  readdirSync(`../shared/audio/${folder}`).flatMap((name) =>
    name.endsWith(".wav") ? [`../shared/audio/${folder}/${name}`] : []
  )
)

const filtered = (pcm) => G711.decode("mulaw", new KeyToneFilter().push(G711.encode("mulaw", pcm)))

const speechOf = Effect.fnUntraced(function* (file) {
  const converter = yield* Converter.make(yield* givenResampler, 8000)
  const pcm = converter.push(yield* Wav.decode(readFileSync(file)))
  return overTheLine(new Int16Array(new Uint8Array(pcm).buffer))
})

it.live("real speech goes through the filter of key tones as it came, but for a click at a frame's very end", () =>
  Effect.gen(function* () {
    let [samples, changed] = [0, 0]
    for (const file of files) {
      const speech = yield* speechOf(file)
      for (let offset = 0; offset < 320; offset += 32) {
        const given = speech.slice(offset)
        changed += soundsIn([given]) - soundsIn([filtered(given)])
        samples += given.length / 2
      }
    }
    expect(samples).toBeGreaterThan(4_000_000)
    expect(changed).toBeLessThan(40)
  })
)

it.live("a tone that cuts into speech is taken out", () =>
  Effect.gen(function* () {
    const speech = yield* speechOf("../shared/audio/speech/jfk-16k-s16.wav")
    for (let end = 8200; end < speech.length; end += 3200) {
      const given = new Uint8Array(Buffer.concat([speech.subarray(0, end), keyTones("5", { pause: 0 }).data]))
      expect(soundsIn([filtered(given).subarray(end)])).toBe(0)
    }
  })
)
