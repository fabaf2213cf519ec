import { describe, expect, it } from "@effect/vitest"
import { Effect, Stream } from "effect"
import { Tool } from "effect-duplex"
import { tone } from "effect-duplex/testkit"
import { cascadeCall, wait } from "../support/cascade.ts"
import { types } from "../support/harness.ts"

// Each sentence takes one second to say.
const sentences = ["One is the first on.", "Two is the next one.", "Six is the third on.", "Ten is the last one."]
const long = [...sentences.map((sentence) => `${sentence} `), ...Array(20).fill("And more of the same. ")]

describe("turns on a cascade", () => {
  it.effect("a barge-in stops the model and the voice, and the model is told only what was heard", () =>
    Effect.gen(function* () {
      const speak = (text, clip) => (text.startsWith("And") ? Stream.never : Stream.make(clip))
      const call = yield* cascadeCall({ hears: ["Wait a moment"], answers: [[...long, 7000, "Late."]], speak })
      yield* call.type("Hi", 800)
      yield* call.talk(600)
      expect([call.seen.writing, call.seen.speaking, yield* call.events("audio.interrupted")]).toEqual([1, 1, []])
      yield* call.talk(300)
      expect([call.seen.writing, call.seen.speaking]).toEqual([0, 0])
      yield* call.quiet(1000)
      expect(call.lastPrompt()).toEqual([
        ["user", "Hi"],
        ["assistant", "One is the first on. Two is the"],
        ["user", "Wait a moment"]
      ])
      expect((yield* call.lines).at(-1)).toBe("assistant: Fine.")
    })
  )

  it.effect("the player's report decides what was heard, also once the answer is fully made", () =>
    Effect.gen(function* () {
      const { events, lastPrompt, session, type } = yield* cascadeCall({ answers: [long.slice(0, 3)] })
      yield* type("Hi", 2500)
      const [{ chunk }] = yield* events("audio.output")
      yield* session.reportPlayout({ streamId: chunk.streamId, playedThroughSample: 24_000 })
      yield* Effect.andThen(session.interrupt, type("Go on"))
      expect(lastPrompt()[1]).toEqual(["assistant", sentences[0]])
    })
  )

  it.effect.each(["Stop.", "No", "Hold on", "Okay, make it Monday", "At 8", "Não"])("a short %s cuts in", (words) =>
    Effect.gen(function* () {
      const { events, lastPrompt, quiet, talk, type } = yield* cascadeCall({ hears: [words], answers: [long] })
      yield* type("Hi", 1000)
      yield* Effect.andThen(talk(240), quiet(300))
      expect(yield* events("audio.interrupted")).toHaveLength(1)
      yield* quiet(500)
      expect(lastPrompt().at(-1)).toEqual(["user", words])
    })
  )

  for (const heard of [
    "",
    "Mm-hmm.",
    "uh-huh",
    "Yeah, okay.",
    "M M H M",
    "Him,",
    "But her,",
    "[cough]",
    "(clears throat)",
    "♪ ..."
  ]) {
    it.effect(`a short sound heard as "${heard}" does not cut the agent off, and is no turn`, () =>
      Effect.gen(function* () {
        const { events, quiet, seen, talk, type } = yield* cascadeCall({ hears: () => heard, answers: [long] })
        yield* type("Hi", 500)
        for (let times = 0; times < 3; times++) yield* Effect.andThen(talk(500), quiet(300))
        yield* quiet(2000)
        expect(seen.piecesMs).toHaveLength(3)
        expect([yield* events("audio.interrupted|speech"), seen.prompts.length]).toEqual([[], 1])
      })
    )
  }

  it.effect('a "yes" over the last word of a question is its answer', () =>
    Effect.gen(function* () {
      const { lines, quiet, talk, type } = yield* cascadeCall({ hears: ["Yes."], answers: [["Shall I book it now?"]] })
      yield* type("Hi", 800)
      yield* Effect.andThen(talk(300), quiet(1000))
      expect(yield* lines).toEqual(["user: Hi", "assistant: Shall I book it now?", "user: Yes.", "assistant: Fine."])
    })
  )

  it.effect("after a long noise has cut the agent off, it goes on", () =>
    Effect.gen(function* () {
      const { lastPrompt, quiet, seen, talk, type } = yield* cascadeCall({ answers: [long] })
      yield* type("Hi", 500)
      yield* Effect.andThen(talk(1500), quiet(1000))
      expect(lastPrompt().at(-1)[1]).toMatch(/Go on from where you stopped/)
      expect(seen.spoken.at(-1)).toBe("Fine.")
    })
  )

  for (const [stage, engines] of Object.entries({
    recogniser: { hears: [Effect.delay(Effect.succeed({ text: "A table" }), 600), "for two"], answers: [["Both."]] },
    model: { answers: [[600, "First."], ["Both."]] },
    "model, with a tool call": { answers: [[600, { call: "book" }], ["Both."]] },
    voice: {
      answers: [["First."], ["Both."]],
      speak: (text, clip) => Stream.fromEffect(Effect.delay(Effect.succeed(clip), text === "First." ? 600 : 0))
    }
  })) {
    it.effect(`a caller who goes on while the ${stage} is at work gets one answer to both parts`, () =>
      Effect.gen(function* () {
        const tools = [Tool.make("book", { description: "", handler: () => Effect.succeed(1) })]
        const call = yield* cascadeCall({ hears: ["A table", "for two"], ...engines }, { tools })
        yield* Effect.all([call.talk(1000), call.quiet(800), call.talk(1000), call.quiet(3000)])
        expect(yield* call.lines).toEqual(["user: A table", "user: for two", "assistant: Both."])
        expect(call.lastPrompt()).toEqual([["user", "A table\nfor two"]])
      })
    )
  }

  it.effect("a noise before the answer is audible only holds it up", () =>
    Effect.gen(function* () {
      const { events, lines, quiet, seen, talk } = yield* cascadeCall({ hears: ["Hello"], answers: [[600, "First."]] })
      yield* Effect.all([talk(1000), quiet(800), talk(1000)])
      expect(yield* events("audio.output")).toEqual([])
      yield* quiet(1000)
      expect([yield* lines, seen.prompts.length]).toEqual([["user: Hello", "assistant: First."], 1])
    })
  )

  it.effect("silence and a click reach neither the recogniser nor the model", () =>
    Effect.gen(function* () {
      const { events, quiet, seen, talk } = yield* cascadeCall({ hears: () => "Thank you." })
      yield* Effect.all([quiet(1000), talk(20), quiet(2000)])
      expect([seen.piecesMs, types(yield* events("speech|transcript|response"))]).toEqual([[], []])
    })
  )

  it.effect("a turn ends when the audio just stops, but not between a client's one-second chunks", () =>
    Effect.gen(function* () {
      const { lines, seen, session } = yield* cascadeCall({ hears: ["Hello"] })
      for (let second = 0; second < 3; second++) yield* Effect.andThen(session.sendAudio(tone(1000)), wait(1000))
      expect(seen.piecesMs).toEqual([])
      yield* wait(1000)
      expect(yield* lines).toEqual(["user: Hello", "assistant: Fine."])
    })
  )

  for (const pauseMs of [0, 300]) {
    it.effect(`ten minutes of speech with pauses of ${pauseMs} ms is recognised in bounded pieces, as one turn`, () =>
      Effect.gen(function* () {
        const { lastPrompt, quiet, seen, session } = yield* cascadeCall({ hears: (index) => `p${index}` })
        const data = tone(4000, { sampleRate: 16_000 }).fill(0, (4000 - pauseMs) * 32)
        for (let sent = 0; sent < 150; sent++) {
          yield* Effect.andThen(session.sendAudio({ data, sampleRate: 16_000 }), session.flush)
        }
        yield* quiet(5000)
        expect(Math.max(...seen.piecesMs)).toBeLessThanOrEqual(pauseMs === 0 ? 15_000 : 4500)
        expect(seen.piecesMs.reduce((sum, ms) => sum + ms)).toBeGreaterThanOrEqual(150 * (4000 - pauseMs))
        expect(seen.prompts).toHaveLength(1)
        expect(lastPrompt()).toEqual([["user", seen.piecesMs.map((_, index) => `p${index}`).join(" ")]])
      })
    )
  }
})
