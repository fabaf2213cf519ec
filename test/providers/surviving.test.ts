import { describe, expect, it } from "@effect/vitest"
import { Context, Effect } from "effect"
import { Tool } from "effect-duplex"
import { FakeSocket, Simulator } from "effect-duplex/testkit"
import { TestClock } from "effect/testing"
import { gemini, google } from "../support/gemini.ts"
import { logged, pass, rig, types } from "../support/harness.ts"
import { reportOf } from "../support/recordings.ts"
import { wires } from "../support/wires.ts"

const wait = (ms) => Effect.replicateEffect(pass(100), ms / 100)
const say = (text) => ({ say: text, durationMs: 300 })

const simulated = Effect.fnUntraced(function* (options, sessionOptions) {
  const { services, start } = yield* rig({ provider: Simulator.layerProvider(options) })
  const session = yield* start(sessionOptions)
  const simulator = Context.get(services, Simulator)
  yield* Effect.addFinalizer(() => Effect.forkDetach(wait(5000)))
  return { session, simulator, report: Effect.map(session.history({ audio: false }), reportOf) }
})

describe.each(wires)("on %s", (wire) => {
  const turns = [
    { on: "request", steps: [say("Welcome.")] },
    { on: "caller", steps: [{ call: "book" }] },
    { on: "tool_result", steps: [say("Booked.")] }
  ]

  for (const resumption of wire === "grok-voice" ? [true, false] : [true]) {
    it.effect.each([300, 1950])(
      `a drop %i ms into a call ends with one run, told once, and no second greeting (resumption: ${resumption})`,
      (atMs) =>
        Effect.gen(function* () {
          let runs = 0
          const book = Tool.make("book", {
            description: "Books",
            handler: () =>
              Effect.delay(
                Effect.sync(() => `booking-${++runs}`),
                2000
              )
          })
          const { report, session, simulator } = yield* simulated(
            { wire, resumption, scenario: { turns, latencyMs: 100 } },
            { tools: [book] }
          )
          yield* Effect.all([
            session.requestTurn(),
            wait(3000),
            session.sendText("A table"),
            wait(100),
            pass(atMs),
            simulator.inject("drop"),
            wait(6000)
          ])

          const { calls, messages } = yield* report
          expect(messages.map((message) => message.text ?? message.call.name)).toEqual([
            "Welcome.",
            "A table",
            "book",
            "Booked."
          ])
          expect([runs, calls[0].delivered, yield* simulator.refusals]).toEqual([1, true, []])
          expect(JSON.stringify(yield* simulator.received).match(/booking-1/g)).toHaveLength(1)
        })
    )
  }

  it.effect.each(["drop", "close", "stall"])("a %s gives one reconnection in bounded time", (fault) =>
    Effect.gen(function* () {
      const { session, simulator } = yield* simulated({ wire })
      yield* Effect.all([wait(100), simulator.inject(fault), pass(wire === "gemini-live" ? 45_000 : 20_000), wait(500)])
      expect(types(yield* logged(session, "provider.re"))).toEqual([
        "provider.ready",
        "provider.reconnecting",
        "provider.ready"
      ])
    })
  )
})

// OpenAI Live gets ten frames a second, so its day is scaled down.
it.effect.each([
  ["openai-realtime", 24 * 3600, undefined, 24],
  ["grok-voice", 24 * 3600, undefined, 12],
  ["gemini-live", 24 * 3600, undefined, 144],
  ["openai-live", 24 * 30, 150_000, 12]
])("a day's call on %s passes through every expiry as one session", ([wire, seconds, connectionLimitMs, atLeast]) =>
  Effect.gen(function* () {
    const turns = Array.from({ length: 24 }, (_, hour) => ({ steps: [say(`Hour ${hour}.`)] }))
    const { report, session, simulator } = yield* simulated({ wire, connectionLimitMs, scenario: { turns } })
    for (let hour = 0; hour < 24; hour++) {
      yield* Effect.forkChild(session.sendText("Still there?"))
      for (let step = 0; step < 30; step++) yield* TestClock.adjust((seconds * 1000) / 24 / 30)
    }
    const { end, errors, messages } = yield* report
    const moves = yield* logged(session, "provider.reconnecting")
    expect([end, errors, yield* simulator.refusals, [...new Set(moves.map((move) => move.reason))]]).toEqual([
      undefined,
      [],
      [],
      ["expiring"]
    ])
    expect(moves.length).toBeGreaterThanOrEqual(atLeast)
    expect(messages.filter(({ role }) => role === "assistant").map(({ text }) => text)).toEqual(
      turns.map(({ steps }) => steps[0].say)
    )
  })
)

it.effect.each(["grok-voice", "gemini-live"])(
  "%s resumes by its own handle, and is then told no history, nor billed twice",
  (wire) =>
    Effect.gen(function* () {
      const scenario = { turns: ["First.", "Second."].map((text) => ({ steps: [{ say: text, durationMs: 2000 }] })) }
      const { report, session, simulator } = yield* simulated({ wire, scenario })
      yield* Effect.all([
        session.sendText("One"),
        wait(3000),
        simulator.inject("drop"),
        wait(500),
        session.sendText("Two"),
        wait(3000)
      ])
      expect(JSON.stringify(yield* simulator.received)).not.toContain("First.")
      const { messages, usage } = yield* report
      expect([messages.at(-1).text, usage[0].seconds]).toEqual(["Second.", wire === "grok-voice" ? 4 : 0])
    })
)

it.effect("a Gemini handle that the conversation has moved past is not used", () =>
  Effect.gen(function* () {
    const call = yield* gemini()
    yield* call.push(
      { sessionResumptionUpdate: { newHandle: "old", resumable: true } },
      google.said("Later words"),
      google.done
    )
    yield* Effect.andThen(call.peer.close(1011), wait(200))
    const next = yield* Context.get(call.services, FakeSocket).latest
    yield* next.push(google.ready)
    expect(next.sent.join()).toMatch(/"sessionResumption":{}.*You: Later words/)
  })
)

it.effect("OpenAI Live is seeded within its limits, and an old tool call outlasts newer talk", () =>
  Effect.gen(function* () {
    const tools = [Tool.make("book", { description: "Books", handler: () => Effect.succeed("table 4") })]
    const { session, simulator } = yield* simulated(
      { wire: "openai-live", scenario: { turns: [{ steps: [{ call: "book" }] }] } },
      { tools }
    )
    yield* Effect.andThen(session.sendText("Book"), wait(1000))
    for (let i = 0; i < 150; i++) yield* Effect.andThen(session.sendText(`Message ${i} ${"x".repeat(150)}`), pass(300))
    yield* Effect.andThen(simulator.inject("drop"), wait(300))
    const { input } = (yield* simulator.received).findLast((frame) => frame.type === "session.start").session
    expect([input.length <= 128, JSON.stringify(input).length < 32_000]).toEqual([true, true])
    expect(JSON.stringify(input)).toMatch(/table 4.*Message 149/)
  })
)
