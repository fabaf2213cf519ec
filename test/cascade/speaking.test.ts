import { describe, expect, it } from "@effect/vitest"
import { Effect, Stream } from "effect"
import { waitForEvent } from "effect-duplex/testkit"
import { cascadeCall, reportOf, wait } from "../support/cascade.ts"

const spokenFor = Effect.fnUntraced(function* (deltas) {
  const instant = (_, clip) => Stream.make({ ...clip, data: clip.data.subarray(0, 320) })
  const { seen, session } = yield* cascadeCall({ answers: [deltas], speak: instant })
  yield* session.sendText("Hi")
  yield* waitForEvent(session, "response.state", { predicate: ({ state }) => state === "idle" })
  return seen.spoken
})

describe("what a cascade reads out", () => {
  for (const [text, clauses] of [
    ["Dr. Lee is in. It costs 3.5 euros! Fine?", ["Dr. Lee is in.", "It costs 3.5 euros!", "Fine?"]],
    ["Ask Mrs. J. R. Roe on St. Mary Ave. at 9 a.m. today.", ["Ask Mrs. J. R. Roe on St. Mary Ave. at 9 a.m. today."]],
    ["Of course, we have red, white, and blue.", ["Of course,", "we have red, white, and blue."]],
    ["It is 1,250.50 at 10:30 on May 4, 2027.", ["It is 1,250.50 at 10:30 on May 4, 2027."]],
    ['He said "Stop." Then it was 7. Next.', ['He said "Stop."', "Then it was 7.", "Next."]],
    [
      "## Menu\n- **Soup** of _leeks_\n* `Tart` ~~pie~~\n> Enjoy\n---\n",
      ["Menu", "Soup of leeks", "Tart pie", "Enjoy"]
    ],
    ["1. Open it.\r\n2. Close it.", ["1. Open it.", "2. Close it."]],
    ["| Dish | Price |\n|---|---|\n| Soup | 4 |", ["Dish, Price", "Soup, 4"]],
    ["Great 🎉👍🏽 news 👨‍👩‍👧 🇬🇧! ❤️", ["Great news!"]],
    ["See [our menu](https://a.example/m?x=1). Or ![a map](m.png).", ["See our menu.", "Or a map."]],
    ["Go to https://a.example/b.c?d=e. Or www.a.example or a.com/b (<http://c.de>) now.", ["Go to.", "Or or now."]],
    [`Open https://a.example/${"x".repeat(900)} now.`, ["Open", "now."]],
    ["Run it.\n```js\nlet a. b\n```\nDone.", ["Run it.", "Done."]],
    ["<think>They want. Soup.</think>Soup<br>it is.", ["Soup it is."]],
    ["Use snake_case on example.com as 2 * 3 is #1 at -5.", ["Use snake_case on example.com as 2 * 3 is #1 at -5."]],
    ["你好。有位子吗？有。", ["你好。", "有位子吗？", "有。"]]
  ]) {
    it.effect(`${JSON.stringify(text.slice(0, 60))}, written a character at a time`, () =>
      Effect.gen(function* () {
        expect(yield* spokenFor([...text])).toEqual(clauses)
        expect((yield* spokenFor([text])).join(" ")).toBe(clauses.join(" "))
      })
    )
  }

  it.effect("text that never pauses is cut between words, and an answer that never ends is ended", () =>
    Effect.gen(function* () {
      const endless = Stream.forever(Stream.make({ type: "text-delta", id: "t", delta: "word " }))
      const spoken = yield* spokenFor([endless])
      expect(Math.max(...spoken.map((clause) => clause.length))).toBe(299)
      expect(spoken.join(" ").split(" ")).toEqual(Array(4000).fill("word"))
    })
  )
})

describe("a cascade streams", () => {
  for (const first of ["Of course, ", "Hello there."]) {
    it.effect(`"${first}" is heard while the model is still writing`, () =>
      Effect.gen(function* () {
        const { events, lines, seen, type } = yield* cascadeCall({ answers: [[first, 5000, " we are open."]] })
        yield* type("Hi", 400)
        expect([seen.writing, seen.spoken]).toEqual([1, [first.trim()]])
        expect((yield* events("audio.output")).length).toBeGreaterThan(0)
        yield* wait(5000)
        expect((yield* lines).at(-1)).toBe(`assistant: ${first.trim()} we are open.`)
      })
    )
  }

  it.effect("a clause is heard while the voice is still making it, at 24 kHz", () =>
    Effect.gen(function* () {
      const speak = (_, clip) =>
        Stream.concat(Stream.make(clip), Stream.fromEffect(Effect.delay(Effect.succeed(clip), 900)))
      const { events, seen, type } = yield* cascadeCall({ speak })
      yield* type("Hi")
      expect(seen.speaking).toBe(1)
      expect(new Set((yield* events("audio.output")).map(({ chunk }) => chunk.sampleRate))).toEqual(new Set([24_000]))
    })
  )

  it.effect("speech goes to the recogniser while it is being spoken", () =>
    Effect.gen(function* () {
      let bytes = 0
      const recognize = (audio) => Stream.drain(Stream.map(audio, (frame) => (bytes += frame.length)))
      const { talk } = yield* cascadeCall({ speechToText: { model: "m", open: Effect.succeed({ recognize }) } })
      yield* talk(1000)
      expect(bytes).toBeGreaterThan(30_000)
    })
  )

  it.effect("a long answer is made only a few seconds ahead of the listener, with no gap", () =>
    Effect.gen(function* () {
      const { events, seen, type } = yield* cascadeCall({ answers: [Array(20).fill("This takes a second. ")] })
      yield* type("Hi", 500)
      expect(seen.spoken).toHaveLength(4)
      yield* wait(20_000)
      const chunks = yield* events("audio.output")
      expect(seen.spoken).toHaveLength(20)
      expect(chunks.filter(({ chunk, sessionTimeMs }) => sessionTimeMs > chunk.startSample / 24 + 40)).toEqual([])
    })
  )

  it.effect("a call with no audio gets the text as it was written, and opens no voice", () =>
    Effect.gen(function* () {
      const { lines, seen, type } = yield* cascadeCall(
        { answers: [["See **this**: ", "https://a.example"]], openVoice: () => Effect.die("opened") },
        { outputModalities: ["text"], instructions: "Be brief." }
      )
      yield* type("Hi")
      expect(yield* lines).toEqual(["user: Hi", "assistant: See **this**: https://a.example"])
      expect(seen.prompts[0][0]).toEqual(["system", "Be brief."])
    })
  )

  it.effect("the report has the time of each stage, which add up to the latency, and what each engine used", () =>
    Effect.gen(function* () {
      const usage = { inputTokens: { total: 30, cacheRead: 10 }, outputTokens: { total: 4 } }
      const { quiet, session, talk } = yield* cascadeCall({
        billed: true,
        hears: [Effect.delay(Effect.succeed({ text: "Hello" }), 200)],
        answers: [[300, "Good day to you.", { type: "finish", reason: "stop", usage }]],
        speak: (_, clip) => Stream.fromEffect(Effect.delay(Effect.succeed(clip), 100))
      })
      yield* Effect.andThen(talk(960), quiet(2000))
      const report = yield* reportOf(session)
      expect(report.stages.map(({ model, p50, stage }) => [stage, model, p50])).toEqual([
        ["end_of_turn", undefined, 512],
        ["speech_to_text", "ears", 200],
        ["language_model", "brain", 300],
        ["text_to_speech", "mouth", 100]
      ])
      expect(Math.abs(report.latency.p50 - 1112)).toBeLessThan(40)
      expect(report.usage).toMatchObject([
        { source: "transcription", model: "ears", seconds: 1.184 },
        { source: "response", model: "brain", tokens: { inputText: 20, cachedText: 10, outputText: 4 } },
        { source: "speech", model: "mouth", seconds: 0.8 }
      ])
    })
  )
})
