import { readFileSync } from "node:fs"
import { Bytes, Effect, Stream } from "effect"
import { SpeechToText, TextToSpeech } from "effect-duplex"
import { G711, Resampler, Wav } from "effect-duplex/audio"
import { shared } from "./files.ts"

/** What is said in each file of ../shared/audio/speech. */
export const spoken = {
  "jfk-16k-s16.wav":
    "And so, my fellow Americans, ask not what your country can do for you, ask what you can do for your country.",
  "librivox-austen-16k-s16.wav": "he was not an ill disposed young man",
  "one-two-three-44k-s16.wav": "one two three",
  "one-two-three-44k-s24-stereo.wav": "one two three"
}

const digits = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]

/** The words of a text, without case or punctuation, and with each digit spelled out. */
export const wordsOf = (text) =>
  text
    .toLowerCase()
    .replace(/\d/g, (digit) => ` ${digits[digit]} `)
    .match(/[a-z']+/g) ?? []

/** How many words must be changed, added or removed to get from one text to the other. */
export const wordErrors = (expected, heard) => {
  const words = wordsOf(heard)
  let row = Array.from({ length: words.length + 1 }, (_, index) => index)
  for (const word of wordsOf(expected)) {
    const above = row
    row = [above[0] + 1]
    words.forEach((other, at) => row.push(Math.min(above[at] + Number(word !== other), above[at + 1] + 1, row[at] + 1)))
  }
  return row.at(-1)
}

/** The share of wrong words over all pairs of `[expected, heard]`. */
export const wordErrorRate = (pairs) =>
  pairs.reduce((sum, [expected, heard]) => sum + wordErrors(expected, heard), 0) /
  pairs.reduce((sum, [expected]) => sum + wordsOf(expected).length, 0)

const convert = (clip, sampleRate) => Effect.provide(Resampler.convert(clip, sampleRate), Resampler.layer)

/** The audio below is all 16 kHz mono PCM. */
const pcmOf = (clip) => Effect.map(convert(clip, 16_000), ({ data }) => data)

export const readSpeech = (name) => Effect.flatMap(Wav.decode(readFileSync(shared("audio", "speech", name))), pcmOf)

export const silence = (seconds) => new Uint8Array(seconds * 32_000)

export const withSilence = (pcm, seconds) => Bytes.concat([silence(seconds), pcm, silence(seconds)])

/** The audio as it comes out of a telephone line. */
export const throughG711 = Effect.fnUntraced(function* (pcm) {
  const narrow = yield* convert({ sampleRate: 16_000, channels: 1, data: pcm }, 8000)
  return yield* pcmOf({ ...narrow, data: G711.decode("mulaw", G711.encode("mulaw", narrow.data)) })
})

/** Whole frames for a voice detector. */
export const framesOf = (pcm) =>
  Array.from({ length: Math.floor(pcm.length / 1024) }, (_, index) => pcm.subarray(index * 1024, (index + 1) * 1024))

/** A text in the voice of the `TextToSpeech` service. */
export const say = Effect.fnUntraced(function* (text, voice?) {
  const speaker = yield* (yield* TextToSpeech).open({ voice })
  return Bytes.concat(yield* Effect.forEach(yield* Stream.runCollect(speaker.speak(text)), pcmOf))
}, Effect.scoped)

/** What the `SpeechToText` service hears in one piece. */
export const hear = Effect.fnUntraced(function* (pcm) {
  const recognizer = yield* (yield* SpeechToText).open
  return (yield* Stream.runCollect(recognizer.recognize(Stream.make(pcm)))).at(-1)?.text ?? ""
}, Effect.scoped)
