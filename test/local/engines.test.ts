import { existsSync } from "node:fs"
import { join } from "node:path"
import { describe, expect, layer } from "@effect/vitest"
import { Bytes, Effect, Fiber, Layer, Stream } from "effect"
import { SpeechToText, TextToSpeech, VoiceActivity } from "effect-duplex"
import { LocalEngines } from "effect-duplex/local"
import { tempDirectory } from "../support/files.ts"
import { framesOf, hear, say, silence, throughG711, withSilence, wordErrorRate, wordsOf } from "../support/speech.ts"
import { sounds } from "./sounds.ts"
import { nextReply, nextRequest, watchThreads } from "./threads.ts"

const booking = "I would like to book a table for six people on Friday."
const cancellation = "Please cancel my order."

const openDetector = VoiceActivity.use(({ open }) => open)
const detect = (pcm) => Effect.flatMap(openDetector, (detector) => detector.detect(framesOf(pcm)))
const secondsOf = (pcm) => pcm.length / 32_000
/** Vitest takes minutes to print the difference between two clips. */
const soundAlike = (one, other) => Effect.zipWith(say(one), say(other), (a, b) => Buffer.compare(a, b) === 0)

let threads
const engines = Layer.unwrap(
  Effect.map(watchThreads, (started) => {
    threads = started
    return LocalEngines.layer
  })
)

layer(engines, { excludeTestServices: true, timeout: "2 minutes" })("the local engines", (it) => {
  describe("Silero", () => {
    it.effect("finds speech, and not the silence around it", () =>
      Effect.gen(function* () {
        const probabilities = yield* detect(withSilence(yield* say(booking), 1))
        expect(Math.max(...probabilities.slice(0, 30), ...probabilities.slice(-20))).toBeLessThan(0.2)
        const during = probabilities.slice(32, -32)
        expect(during.filter((probability) => probability > 0.5).length / during.length).toBeGreaterThan(0.9)
      })
    )

    it.effect("judges a call the same, however its frames are batched and whoever else is calling", () =>
      Effect.gen(function* () {
        const speech = yield* say(cancellation)
        const [one, other] = [yield* openDetector, yield* openDetector]
        const oneByOne = yield* Effect.forEach(framesOf(speech), (frame) =>
          Effect.andThen(other.detect(framesOf(sounds.music(0.064))), one.detect([frame]))
        )
        expect(oneByOne.flat()).toEqual(yield* detect(speech))
        expect(yield* one.detect([])).toEqual([])
      })
    )

    it.effect("refuses a frame of the wrong size", () =>
      Effect.gen(function* () {
        const error = yield* Effect.flip((yield* openDetector).detect([new Uint8Array(640)]))
        expect(error).toMatchObject({ reason: { _tag: "Unsupported" }, message: expect.stringContaining("640") })
      })
    )
  })

  for (const [name, sound] of Object.entries(sounds)) {
    it.effect(`find no speech and no words in ${name}`, () =>
      Effect.gen(function* () {
        expect(Math.max(...(yield* detect(sound(2))))).toBeLessThan(0.35)
        expect(yield* hear(sound(2))).toBe("")
      })
    )
  }

  describe("Moonshine", () => {
    it.effect("hears what Flite says, also by telephone and between long silences", () =>
      Effect.gen(function* () {
        const speech = yield* say(booking)
        expect(yield* hear(speech)).toBe(booking)
        expect(wordErrorRate([[booking, yield* hear(yield* throughG711(speech))]])).toBeLessThan(0.15)
        expect(wordsOf(yield* hear(withSilence(yield* say("Yes."), 4)))).toEqual(["yes"])
      })
    )

    it.effect("gives each of several calls its own words", () =>
      Effect.gen(function* () {
        const texts = [cancellation, "Stop.", "Good morning."]
        const heard = yield* Effect.forEach(texts, (text) => Effect.flatMap(say(text), hear), { concurrency: 3 })
        expect(heard.map(wordsOf)).toEqual(texts.map(wordsOf))
      })
    )

    it.effect("takes no audio, half a sample, and a click shorter than the model's shortest input", () =>
      Effect.gen(function* () {
        for (const pcm of [silence(0), new Uint8Array(1), sounds.whiteNoise(0.01)]) expect(yield* hear(pcm)).toBe("")
      })
    )

    it.effect("cuts off a loop that it falls into, and keeps a repetition that ends", () =>
      Effect.gen(function* () {
        const timesHeard = (word, text) =>
          Effect.map(Effect.flatMap(say(text), hear), (heard) => wordsOf(heard).filter((one) => one === word).length)
        expect(yield* timesHeard("zero", `My number is ${"zero ".repeat(12)}`)).toBeLessThanOrEqual(12)
        expect(yield* timesHeard("no", `I said ${"no ".repeat(14)}`)).toBeGreaterThan(10)
      })
    )

    it.effect("refuses audio that never ends", () =>
      Effect.gen(function* () {
        const { recognize } = yield* (yield* SpeechToText).open
        let seconds = 0
        const audio = Stream.fromEffectRepeat(Effect.sync(() => (seconds++, silence(1)))).pipe(Stream.take(60))
        expect((yield* Effect.flip(Stream.runDrain(recognize(audio)))).reason._tag).toBe("Unsupported")
        expect(seconds).toBe(21)
      })
    )

    it.effect("leaves the event loop and the other engines free while it works", () =>
      Effect.gen(function* () {
        const speech = yield* say(`${booking} ${cancellation}`)
        const before = performance.eventLoopUtilization()
        const hearing = yield* Effect.forkChild(hear(speech), { startImmediately: true })
        yield* detect(silence(0.032))
        expect(hearing.pollUnsafe()).toBeUndefined()
        yield* Fiber.join(hearing)
        expect(performance.eventLoopUtilization(before).utilization).toBeLessThan(0.5)
      })
    )

    it.effect("stops decoding a piece that nobody waits for", () =>
      Effect.gen(function* () {
        const speech = yield* say(booking)
        const [requested, replied] = [nextRequest(threads), nextReply(threads)]
        const hearing = yield* Effect.forkChild(hear(Bytes.concat([speech, speech])))
        yield* requested
        yield* Fiber.interrupt(hearing)
        expect(wordsOf(yield* replied).length).toBeLessThan(10)
        expect(yield* hear(speech)).toBe(booking)
      })
    )
  })

  describe("Flite", () => {
    it.effect("has five voices, and each starts to speak at once", () =>
      Effect.gen(function* () {
        const clips = yield* Effect.forEach(["kal16", "kal", "awb", "rms", "slt"], (voice) => say("Okay.", voice))
        expect(new Set(clips.map((pcm) => Buffer.from(pcm).toString("hex"))).size).toBe(5)
        for (const pcm of clips) {
          expect(Math.max(...new Int16Array(pcm.slice(0, 1600).buffer).map(Math.abs))).toBeGreaterThan(150)
        }
      })
    )

    it.effect("refuses a voice that it does not have", () =>
      Effect.gen(function* () {
        const error = yield* Effect.flip((yield* TextToSpeech).open({ voice: "./alloy.flitevox" }))
        expect(error).toMatchObject({ reason: { _tag: "InvalidConfig" }, message: expect.stringContaining("kal16") })
      })
    )

    it.effect("reads out text that looks like a flag or a path", () =>
      Effect.gen(function* () {
        const path = join(yield* tempDirectory, "speech.wav")
        for (const text of ["--help", "--version", "-lv", "package.json", `-o ${path}`, "one\0two three four five"]) {
          expect(secondsOf(yield* say(text)), text).toBeGreaterThan(0.4)
        }
        expect(existsSync(path)).toBe(false)
        expect(yield* soundAlike("one\0two", "one two")).toBe(true)
      })
    )

    it.effect("reads accents and typography as their plain forms, and says nothing for the rest", () =>
      Effect.gen(function* () {
        expect(yield* soundAlike("Zoë’s café, 9–5, €20", "Zoe's cafe, 9 to 5, 20 euros")).toBe(true)
        const { speak } = yield* (yield* TextToSpeech).open({})
        for (const text of ["", " ", "...", "🙂", "你好"]) expect(yield* Stream.runCollect(speak(text))).toEqual([])
      })
    )

    it.effect("knows when it would leave something out", () =>
      Effect.gen(function* () {
        const { canSay } = yield* TextToSpeech
        expect(["Zoë’s café, 9–5, €20 🙂", "½ at 20°… $5 + tax"].filter((text) => !canSay(text))).toEqual([])
        expect(
          ["Хранится 30 дней", "Call 田中 now", "It costs ₹500", "Age ≥ 18", "See § 4", "٣ days"].filter(canSay)
        ).toEqual([])
      })
    )

    it.effect("refuses more than 1,000 characters", () =>
      Effect.gen(function* () {
        expect((yield* Effect.flip(say("a".padEnd(1001)))).reason._tag).toBe("Unsupported")
        expect(secondsOf(yield* say("a".padEnd(1000)))).toBeGreaterThan(0)
      })
    )
  })

  it.effect("have served all of this from one thread each", () => Effect.sync(() => expect(threads).toHaveLength(3)))
})
