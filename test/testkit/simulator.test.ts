import { describe, expect, it } from "@effect/vitest"
import { Context, Effect, Layer } from "effect"
import { Tool } from "effect-duplex"
import { Fold, Report } from "effect-duplex/history"
import { Simulator, tone } from "effect-duplex/testkit"
import { logged, pass, reasonOf, rig, settle, silence, watch } from "../support/harness.ts"
import { base64, conversation } from "../support/realtime.ts"

/** A session on the real adapter, joined to the simulator in memory. */
const simulated = Effect.fnUntraced(function* (options, sessionOptions, harness) {
  const made = yield* rig({ provider: Simulator.layerProvider(options), harness })
  const session = yield* made.start(sessionOptions)
  return {
    session,
    simulator: Context.get(made.services, Simulator),
    speak: (ms) => Effect.andThen(session.sendAudio(Buffer.concat([tone(ms), silence(600)])), settle),
    report: Effect.map(session.history(), (events) => Fold.over(Report.make, events))
  }
})

describe("a call with the simulator", () => {
  it.effect("has speech found by its energy, and is told that none was understood", () =>
    Effect.gen(function* () {
      const call = yield* simulated()
      yield* call.session.sendAudio(silence(3000))
      expect(yield* logged(call.session, "speech")).toEqual([])
      yield* call.speak(1000)
      yield* pass(5000)
      expect(conversation(yield* call.report)).toEqual([
        ["user", "[1.0 s of speech, which the simulator does not understand]"],
        ["assistant", expect.stringContaining("I do not understand speech")]
      ])
    })
  )

  it.effect("follows a scenario that says, waits and calls a tool", () =>
    Effect.gen(function* () {
      const turns = [
        { on: "tool_result", steps: [{ say: "It is noon." }] },
        {
          on: "caller",
          heard: "What time is it?",
          steps: [{ say: "Hold on.", durationMs: 500 }, { waitMs: 1000 }, { call: "time" }]
        }
      ]
      const tools = [Tool.make("time", { description: "The time", handler: () => Effect.succeed("12:00") })]
      const call = yield* simulated({ scenario: { turns, latencyMs: 300 } }, { tools })
      yield* call.speak(1000)
      for (let step = 0; step < 50; step++) yield* pass(100)
      const report = yield* call.report
      expect(conversation(report)).toEqual([
        ["user", "What time is it?"],
        ["assistant", "Hold on."],
        ["tool", "time"],
        ["assistant", "It is noon."]
      ])
      expect([report.latenciesMs, report.calls[0].requestedAtMs]).toEqual([[300], 1400])
      expect(yield* call.simulator.refusals).toEqual([])
    })
  )

  it.effect("can be interrupted, and is told how much was heard", () =>
    Effect.gen(function* () {
      const call = yield* simulated({
        scenario: { turns: [{ steps: [{ say: "A long story.", durationMs: 20_000 }] }] }
      })
      yield* call.session.sendText("Go on")
      yield* pass(1200)
      yield* call.speak(500)
      yield* pass(10_000)
      const cut = (yield* call.report).messages[1].interrupted
      expect([cut.heardMs, cut.generatedMs]).toEqual([1000, 5100])
      const received = yield* call.simulator.received
      expect(received.at(-1)).toMatchObject({ type: "conversation.item.truncate", audio_end_ms: 1000 })
      expect(yield* call.simulator.refusals).toEqual([])
    })
  )

  it.effect("gives text alone, and takes manual turns", () =>
    Effect.gen(function* () {
      const call = yield* simulated({ turnDetection: { type: "manual" } }, { outputModalities: ["text"] })
      yield* call.speak(400)
      yield* pass(1000)
      expect(conversation(yield* call.report)).toEqual([])
      yield* call.session.requestTurn()
      yield* pass(1000)
      const { audio, messages } = yield* call.report
      expect([messages.map((message) => message.role), audio.outputMs]).toEqual([["user", "assistant"], 0])
    })
  )

  it.effect("can last an hour of virtual time", () =>
    Effect.gen(function* () {
      const turns = Array.from({ length: 60 }, (_, minute) => ({
        steps: [{ say: `Minute ${minute}`, durationMs: 300 }]
      }))
      const call = yield* simulated({ scenario: { turns } })
      yield* watch(call.session.output)
      for (let minute = 0; minute < 60; minute++) yield* Effect.andThen(call.speak(200), pass("1 minute"))
      yield* call.session.close()
      const { durationMs, errors, messages } = yield* call.report
      expect([durationMs, errors, messages.length, messages.at(-1).text]).toEqual([3_600_000, [], 120, "Minute 59"])
    })
  )
})

describe("a fault on request", () => {
  for (const [fault, told] of [
    ["drop", "was lost"],
    ["close", "close code 1000"],
    ["stall", "answered no ping"]
  ]) {
    it.effect(`${fault}: the call ends`, () =>
      Effect.gen(function* () {
        const call = yield* simulated({}, { limits: { maxReconnectAttempts: 0 } })
        yield* call.simulator.inject(fault)
        yield* pass(20_000)
        expect((yield* call.session.awaitEnd).error.message).toContain(told)
      })
    )
  }

  for (const [fault, expected] of [
    ["junk", ["malformed_frame", "malformed_frame", "malformed_frame", "unknown_event"]],
    ["failed_response", ["simulated_failure"]]
  ]) {
    for (const how of ["injected", "in the scenario"]) {
      it.effect(`${fault}, ${how}: it is logged, and the call goes on`, () =>
        Effect.gen(function* () {
          const call = yield* simulated({ scenario: { turns: how === "injected" ? [] : [{ steps: [{ fault }] }] } })
          if (how === "injected") yield* call.simulator.inject(fault)
          for (const text of ["One", "Two"]) yield* Effect.andThen(call.session.sendText(text), pass(5000))
          const problems = yield* logged(call.session, "provider.(diagnostic|error)")
          expect(problems.map((event) => event.code ?? event.diagnostic.kind)).toEqual(expected)
          expect((yield* call.report).messages.at(-1).role).toBe("assistant")
        })
      )
    }
  }

  for (const [what, options, sessionOptions] of [
    ["a refused configuration", { scenario: { turns: [], refuseConfiguration: true } }, {}],
    ["a voice that the vendor lacks", {}, { voice: "nobody" }]
  ]) {
    it.effect(`${what}: the session is never ready`, () =>
      Effect.gen(function* () {
        const ready = Effect.flatMap(simulated(options, sessionOptions), (call) => call.session.ready)
        expect(yield* Effect.flip(ready)).toMatchObject({ reason: { _tag: "Refused" }, code: "invalid_value" })
      })
    )
  }
})

describe("the simulator refuses, as the vendor does,", () => {
  const create = { type: "response.create" }
  const result = { type: "function_call_output", call_id: "nobody", output: "x" }
  const truncate = (item_id, audio_end_ms) => ({
    type: "conversation.item.truncate",
    item_id,
    content_index: 0,
    audio_end_ms
  })

  for (const [what, frameFor, code] of [
    ["a second active response", () => create, "conversation_already_has_active_response"],
    ["a truncation past the end", (item) => truncate(item, 101), "invalid_value"],
    ["a truncation at a fraction", (item) => truncate(item, 0.5), "invalid_value"],
    ["a truncation of an unknown item", () => truncate("nothing", 0), "item_truncate_invalid_item_id"],
    ["an unknown call id", () => ({ type: "conversation.item.create", item: result }), "invalid_tool_call_id"],
    [
      "a cancel of another response",
      () => ({ type: "response.cancel", response_id: "x" }),
      "response_cancel_not_active"
    ],
    ["a commit of too little audio", () => ({ type: "input_audio_buffer.commit" }), "input_audio_buffer_commit_empty"],
    ["an unknown event", () => ({ type: "no.such.event" }), "invalid_value"]
  ]) {
    it.effect(what, () =>
      Effect.gen(function* () {
        const simulator = Context.get(yield* Layer.build(Simulator.layer()), Simulator)
        const frames = []
        const receive = yield* simulator.accept({ send: (frame) => frames.push(JSON.parse(frame)) })
        receive(JSON.stringify({ type: "input_audio_buffer.append", audio: base64(silence(99)) }))
        receive(JSON.stringify(create))
        yield* pass(200)
        const item = frames.find((frame) => frame.type === "response.output_audio.delta").item_id
        receive(JSON.stringify({ ...frameFor(item), event_id: "mine" }))
        expect(frames.at(-1)).toMatchObject({ type: "error", error: { code, event_id: "mine" } })
        expect(yield* simulator.refusals).toMatchObject([{ code }])
      })
    )
  }
})

it.effect("a scenario that is not valid is refused when the layer is built", () =>
  Effect.gen(function* () {
    const layer = Simulator.layer({ scenario: { turns: [{ steps: [{ shout: "Hello" }] }] } })
    expect(yield* reasonOf(Layer.build(layer))).toBe("InvalidScenario")
  })
)
