import { describe, expect, it } from "@effect/vitest"
import { Effect, Redacted, Stream } from "effect"
import { Tool } from "effect-duplex"
import { G711, Pcm } from "effect-duplex/audio"
import { Caller, Expect } from "effect-duplex/evals"
import { Line } from "effect-duplex/phone"
import { Search } from "effect-duplex/stores"
import { booking, evalRig, humming, restaurant, say, textModel, words } from "./rig.ts"

const lines = ["A table for two", "At seven", "Thanks"]
const whole = [
  "A table for two",
  "For when?",
  "At seven",
  "find",
  "book",
  "It's booked, see you!",
  "Thanks",
  "Goodbye."
]
const anything = [Expect.that("it is held", () => true)]
const long = {
  turns: [{ steps: [say("One two three four five six seven eight nine ten", 10_000)] }, { steps: [say("Yes?")] }]
}

describe.each(["openai-realtime", "openai-live", "grok-voice", "gemini-live"])("on %s", (wire) => {
  it.effect.each([false, true])("a list of turns waits for each answer (speaks: %s)", (speaks) =>
    Effect.gen(function* () {
      const { once } = yield* evalRig(booking, { wire })
      const { error, report, status } = yield* once({
        caller: Caller.turns(lines, { speaks }),
        expect: [Expect.called("book"), Expect.heard("goodbye"), Expect.endedAs("eval_complete")]
      })
      expect([error, status, report.interruptions, report.overlapMs]).toEqual([undefined, "passed", [], 0])
      expect([words(report), report.metadata]).toEqual([whole, { eval: { name: "test", run: 1 } }])
    })
  )
})

it.effect.each([{ say: "Stop" }, { type: "Stop" }, { hangUp: true }])("a caller cuts in with %j", (turn) =>
  Effect.gen(function* () {
    const { once } = yield* evalRig(long)
    const { report, status } = yield* once({
      caller: Caller.turns(["Count", { ...turn, interruptAfter: "2 seconds" }]),
      expect: [Expect.endedAs(turn.hangUp ? "caller_hung_up" : "eval_complete")]
    })
    const heardMs = turn.hangUp ? report.durationMs - report.messages[1].atMs : report.interruptions[0].heardMs
    expect([status, heardMs >= 2000, heardMs < 2600]).toEqual(["passed", true, true])
  })
)

it.effect("a caller is greeted, stays silent and presses keys, which the model is told of", () =>
  Effect.gen(function* () {
    const { once } = yield* evalRig({ turns: [{ steps: [say("Hello")] }, { steps: [say("Noted")] }] })
    const caller = Caller.turns([{ silence: "20 seconds" }, { press: "12#" }])
    const { report } = yield* once({ caller, greeting: true, expect: anything })
    expect(words(report)).toEqual(["Hello", "(The caller pressed on the keypad: 12#)", "Noted"])
    expect([report.milestones.length, report.milestones[0].atMs > 21_000]).toEqual([3, true])
  })
)

it.effect("on the phone, a tool collects keys and transfers the caller", () =>
  Effect.gen(function* () {
    const seen = []
    const pay = Tool.make("pay", {
      description: "",
      handler: () =>
        Effect.gen(function* () {
          const line = yield* Line
          seen.push(line.call.from, Redacted.value((yield* line.collectKeys({ length: 4 })).keys))
          seen.push((yield* line.transfer("+15550101")).outcome)
          return yield* line.transfer("+15550102")
        })
    })
    const { once } = yield* evalRig({
      turns: [{ steps: [say("Hello")] }, { steps: [say("Your code?"), { call: "pay" }] }]
    })
    const definition = {
      phone: { from: "+15550177", numbers: { "+15550101": "busy" } },
      caller: Caller.turns([{ say: "I want to pay" }, { press: "4711" }]),
      expect: [Expect.endedAs("transferred")]
    }
    const agent = { tools: [pay], phone: { allow: ["+1555*"] } }
    const runs = [yield* once(definition, { agent }), yield* once(definition, { agent })]
    expect(runs.map(({ error, outcomes }) => error ?? outcomes[0].found)).toEqual(
      Array(2).fill("It ended as transferred")
    )
    expect(seen.slice(0, 3)).toEqual(["+15550177", "4711", "busy"])
  })
)

it.effect("speech goes through G.711, noise and lost packets", () =>
  Effect.gen(function* () {
    const { once, store } = yield* evalRig({ turns: [] })
    const heardWith = Effect.fnUntraced(function* (impairments) {
      const { sessionId } = yield* once({
        caller: Caller.turns([{ say: "x".repeat(200) }]),
        impairments,
        expect: anything
      })
      const inputs = yield* Stream.runCollect(
        Stream.filter(store.read(sessionId), ({ type }) => type === "audio.input")
      )
      return inputs.flatMap(({ chunk: { data, sampleRate } }) => {
        const size = Pcm.byteLength(20, { sampleRate, channels: 1 })
        const frameAt = (_, index) => ({ sampleRate, data: data.subarray(index * size, (index + 1) * size) })
        return Array.from({ length: data.length / size }, frameAt)
      })
    })
    const lossy = (yield* heardWith({ packetLoss: 0.2 })).slice(5, 495)
    expect(lossy.filter(({ data }) => Pcm.rms(data) === 0).length / lossy.length).toBeCloseTo(0.2, 1)
    expect(20 * Math.log10(Pcm.rms((yield* heardWith({ noiseDb: -50 })).at(-1).data))).toBeCloseTo(-50, 0)
    const { data, sampleRate } = (yield* heardWith({ g711: true }))[10]
    expect([sampleRate, Pcm.isAudible(data), [...G711.decode("mulaw", G711.encode("mulaw", data))]]).toEqual([
      8000,
      true,
      [...data]
    ])
  })
)

describe("a persona", () => {
  it.effect("is told what it has said and heard, and never of a tool", () =>
    Effect.gen(function* () {
      const asked = []
      const moves = [...lines.map((text) => ({ action: "say", text })), { action: "hang_up", text: "" }]
      const model = textModel((data, instructions) => moves[asked.push({ data, instructions }) - 1])
      const { once } = yield* evalRig(booking, { layers: [model] })
      const { report, status } = yield* once({
        caller: Caller.persona({ goal: "Book a table", about: "You are Sam" }),
        expect: [Expect.called("book"), Expect.endedAs("caller_hung_up")]
      })
      expect([status, words(report), asked[0].instructions]).toEqual([
        "passed",
        whole,
        expect.stringMatching(/Book a table[^]*Sam/)
      ])
      expect(asked[2].data.conversation.map(({ speaker, text }) => `${speaker}: ${text}`)).toEqual([
        "caller: A table for two",
        "agent: For when?",
        "caller: At seven",
        "agent: It's booked, see you!"
      ])
    })
  )

  it.effect("that interrupts knows only the words that it let the agent say", () =>
    Effect.gen(function* () {
      const heard = []
      const model = textModel(({ conversation }) => ({
        action: heard.push(conversation[1]?.text) > 1 ? "hang_up" : "say",
        text: "Count"
      }))
      yield* (yield* evalRig(long)).once({
        caller: Caller.persona({ goal: "Hurry", interruptAfter: 3500, model }),
        expect: anything
      })
      expect(heard).toEqual([undefined, "One two three"])
    })
  )

  it.effect("that talks for ever is stopped, and the run fails", () =>
    Effect.gen(function* () {
      const caller = Caller.persona({ goal: "Chat", model: textModel(() => ({ action: "say", text: "And?" })) })
      const { outcomes, report, status } = yield* (yield* evalRig({ turns: [] })).once({
        caller,
        maxTurns: 4,
        expect: anything
      })
      expect([status, report.end.reason, words(report).filter((text) => text === "And?").length]).toEqual([
        "failed",
        "eval_max_turns",
        4
      ])
      expect(outcomes[0]).toMatchObject({ expected: "the call is over within 4 turns (maxTurns)", passed: false })
    })
  )

  it.effect.each([
    { action: "dance", text: "" },
    { action: "say", text: " " },
    { action: "press", text: "one" },
    "Hello"
  ])("that answers %j is an error", (move) =>
    Effect.gen(function* () {
      const caller = Caller.persona({ goal: "Chat", model: textModel(() => move) })
      const { error, report, status } = yield* (yield* evalRig()).once({ caller, expect: anything })
      expect([status, error, report.end.reason]).toEqual([
        "error",
        expect.stringMatching(/^The persona failed/),
        "eval_failed"
      ])
    })
  )
})

describe("a recorded caller", () => {
  const record = (rig) =>
    rig.once(
      { caller: Caller.turns([{ say: lines[0] }, { say: lines[1] }, { type: lines[2] }]), expect: anything },
      { agent: { instructions: "Recorded", tools: restaurant(), metadata: { customer: 7 } } }
    )

  it.effect("says the same in their own voice, with the recording's agent and results, as a copy of the call", () =>
    Effect.gen(function* () {
      const rig = yield* evalRig()
      const original = yield* record(rig)
      const definition = { caller: Caller.recording(original.sessionId), expect: [Expect.called("book")] }
      const { report, sessionId, status } = yield* rig.once(definition, { agent: undefined })
      expect([status, words(report), report.calls.map(({ result }) => result)]).toEqual([
        "passed",
        whole,
        [{ done: 1 }, { done: 2 }]
      ])
      const copies = yield* rig.within(Stream.runCollect(Search.all({ copyOf: original.sessionId })))
      expect([copies.map((copy) => copy.sessionId), report.metadata.customer]).toEqual([[sessionId], 7])
    })
  )

  it.effect("hands over to a persona, who knows the call so far", () =>
    Effect.gen(function* () {
      const known = []
      const model = textModel(({ conversation }) => ({
        action: known.push(conversation) > 1 ? "hang_up" : "say",
        text: "At nine"
      }))
      const rig = yield* evalRig(booking, { layers: [humming, model] })
      const { sessionId } = yield* record(rig)
      const next = Caller.persona({ goal: "Book" })
      const { report } = yield* rig.once({ caller: Caller.recording(sessionId, { turns: 1, next }), expect: anything })
      expect([words(report).slice(0, 3), known[0].map(({ text }) => text)]).toEqual([
        [...whole.slice(0, 2), "At nine"],
        whole.slice(0, 2)
      ])
      expect((yield* rig.once({ caller: Caller.recording(sessionId, { turns: 4 }), expect: anything })).error).toBe(
        "The recorded caller has 3 turns, and 4 are needed"
      )
    })
  )

  it.effect("interrupts where they did", () =>
    Effect.gen(function* () {
      const { once } = yield* evalRig(long)
      const first = yield* once({
        caller: Caller.turns(["Count", { say: "Stop it", interruptAfter: 3000 }]),
        expect: anything
      })
      const again = yield* once({ caller: Caller.recording(first.sessionId), expect: anything })
      expect(Math.abs(again.report.interruptions[0].heardMs - first.report.interruptions[0].heardMs)).toBeLessThan(450)
    })
  )
})
