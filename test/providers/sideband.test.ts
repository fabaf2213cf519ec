import { describe, expect, it } from "@effect/vitest"
import { Effect, Fiber, Layer } from "effect"
import { Guardrail, Session, TextToSpeech, Tool, VoiceProvider } from "effect-duplex"
import { OpenAiLive } from "effect-duplex/providers"
import { FakeProvider, Simulator, tone } from "effect-duplex/testkit"
import { logged, reasonOf, rig, settle, types, watch } from "../support/harness.ts"
import { conversation } from "../support/realtime.ts"
import { elapse, speak, vendor } from "../support/vendorCalls.ts"

const attached = Effect.fnUntraced(function* (turns, sessionOptions?, options?) {
  const made = yield* vendor(turns, options)
  const caller = yield* made.simulator.vendorCall("rtc_1")
  const node = yield* made.boot()
  const session = yield* node.run(Session.start({ id: "a", vendorCallId: "rtc_1", ...sessionOptions }))
  yield* session.ready
  const report = Effect.andThen(Effect.ignore(session.flush), made.report("a"))
  return { ...made, caller, node, session, report }
})

const long = { say: "We open at nine and close at five on every day but Sunday, when we stay shut.", durationMs: 8000 }

const slowTool = () => {
  const runs = []
  const handler = () => Effect.as(Effect.delay(Effect.void, (runs.push(1), 3000)), "booked")
  return { runs, tools: [Tool.make("book", { description: "Books", handler })] }
}
const booking = [
  { on: "caller", heard: "Book it.", steps: [{ call: "book" }] },
  { on: "tool_result", steps: [{ say: "It is booked.", durationMs: 500 }] }
]

describe("a session that is attached to the vendor's call", () => {
  it.effect("takes what the vendor plays as heard, however long, and does not ask for it again", () =>
    Effect.gen(function* () {
      const call = yield* attached([{ heard: "When?", steps: [{ ...long, durationMs: 25_000 }] }])
      yield* Effect.andThen(speak(call.caller), elapse(60_000))
      const report = yield* call.report
      expect(conversation(report)).toEqual([
        ["user", "When?"],
        ["assistant", long.say]
      ])
      expect(report).toMatchObject({ errors: [], milestones: [], audio: { heardMs: 25_000 }, latenciesMs: [200] })
      expect(yield* call.received("response.create")).toEqual([])
    })
  )

  it.effect("sends neither formats nor what a SIP call refuses", () =>
    Effect.gen(function* () {
      const turnDetection = { type: "server", threshold: 0.6, silenceDurationMs: 300, interruptResponse: false }
      const call = yield* attached([], { voice: "marin" }, { turnDetection })
      const [{ session }] = yield* call.received("session.update")
      expect(session.audio).toEqual({
        input: {
          turn_detection: { type: "server_vad", create_response: true, interrupt_response: false },
          transcription: { model: "gpt-transcribe" }
        },
        output: { voice: "marin" }
      })
      expect(yield* call.simulator.refusals).toEqual([])
    })
  )

  it.effect("hangs up only when playback has stopped", () =>
    Effect.gen(function* () {
      const call = yield* attached([{ steps: [long] }])
      yield* call.session.requestTurn()
      const hangUp = yield* Effect.forkChild(call.session.hangUp())
      yield* elapse(8100)
      expect(hangUp.pollUnsafe()).toBeUndefined()
      yield* elapse(200)
      expect((yield* Fiber.join(hangUp)).value.reason).toBe("hung_up")
      expect(yield* call.caller.heardMs).toBe(8000)
    })
  )

  it.effect.each([500, 3000])("logs a barge-in after %i ms with what was heard, and truncates nothing", (ms) =>
    Effect.gen(function* () {
      const call = yield* attached([{ steps: [long] }, { heard: "Stop.", steps: [{ say: "Yes?", durationMs: 300 }] }])
      yield* Effect.all([call.session.requestTurn(), elapse(200 + ms), speak(call.caller), elapse(30_000)])
      const report = yield* call.report
      const heardMs = (yield* call.caller.heardMs) - 300
      expect(heardMs).toBeLessThan(ms + 300)
      expect(report).toMatchObject({ interruptions: [{ heardMs }], errors: [], milestones: [] })
      const { heardText } = report.messages[0].interrupted
      expect([long.say.startsWith(heardText), heardText !== "", heardText !== long.say]).toEqual([true, true, true])
      expect(yield* call.received("conversation.item.truncate")).toEqual([])
    })
  )

  it.effect("interrupts with a cancel and then a clear", () =>
    Effect.gen(function* () {
      const call = yield* attached([{ steps: [long] }])
      yield* Effect.all([call.session.requestTurn(), elapse(1200), call.session.interrupt, elapse(30_000)])
      expect(types(yield* call.simulator.received).slice(-2)).toEqual(["response.cancel", "output_audio_buffer.clear"])
      expect(yield* call.caller.heardMs).toBe(1000)
      expect(yield* call.report).toMatchObject({ interruptions: [{ heardMs: 1000 }], errors: [], milestones: [] })
    })
  )

  it.effect("refuses all that needs the audio", () =>
    Effect.gen(function* () {
      const { node, session } = yield* attached([])
      const say = Effect.provideService(session.say("Hello"), TextToSpeech, {} as never)
      const play = session.play({ data: tone(100), sampleRate: 24_000, channels: 1 })
      for (const refused of [say, play, session.sendAudio(tone(20)), session.requestTurn({ interruptible: false })]) {
        expect(yield* Effect.flip(refused)).toMatchObject({
          reason: { _tag: "InvalidInput" },
          message: expect.stringContaining("The vendor has this call's audio")
        })
      }
      const hold = Guardrail.hold(session, { name: "g", check: () => Effect.succeed(Guardrail.pass) })
      expect(yield* reasonOf(node.run(hold))).toBe("Unsupported")
      expect(yield* logged(session, "audio|host|floor")).toEqual([])
    })
  )

  it.effect("shows no key among the vendor's events", () =>
    Effect.gen(function* () {
      const { caller, session } = yield* attached([], { vendorEvents: true })
      const { items } = yield* watch(session.vendorEvents)
      yield* Effect.andThen(caller.press("7"), settle)
      expect(items.at(-1).frame).toMatchObject({ type: "input_audio_buffer.dtmf_event_received", event: "<redacted>" })
    })
  )
})

describe("attaching again", () => {
  it.effect.each(["drop", "drain", "takeover"])("after a %s gives a tool's result once, and no history", (how) =>
    Effect.gen(function* () {
      const { runs, tools } = slowTool()
      const call = yield* attached(booking, { tools, voice: "marin" })
      yield* Effect.andThen(speak(call.caller), elapse(1000))
      if (how === "drop") yield* call.simulator.inject("drop")
      if (how === "drain") yield* call.node.harness.drain(0)
      const session = how === "drop" ? call.session : yield* (yield* call.boot()).run(Session.resume("a", { tools }))
      yield* Effect.andThen(elapse(30_000), session.close())

      expect(runs).toHaveLength(1)
      const items = (yield* call.received("conversation.item.create")).map(({ item }) => item)
      expect(items.filter((item) => item.role !== "system")).toMatchObject([{ type: "function_call_output" }])
      expect(JSON.stringify(items)).not.toMatch(/technical break|You called|has answered/)
      expect((yield* call.received("session.update")).at(-1).session.audio.output).toBeUndefined()
      expect(yield* call.simulator.refusals).toEqual([])
      expect(yield* call.caller.heardMs).toBe(500)
      expect(conversation(yield* call.report).at(-1)).toEqual(["assistant", "It is booked."])
    })
  )

  it.effect.each([0, 100, 500])("does not ask for an answer that the vendor went on with, lost %i ms in", (ms) =>
    Effect.gen(function* () {
      const call = yield* attached([{ heard: "When?", steps: [long] }])
      yield* Effect.all([speak(call.caller), elapse(ms), call.simulator.inject("drop"), elapse(40_000)])
      expect(yield* call.received("response.create")).toEqual([])
      expect(conversation(yield* call.report).slice(1)).toEqual([["assistant", long.say]])
    })
  )

  it.effect("does not ask for an answer that was playing, and was finished while it was away", () =>
    Effect.gen(function* () {
      const call = yield* attached([{ steps: [long] }])
      yield* Effect.all([speak(call.caller), elapse(500), call.node.harness.drain(0), elapse(3000)])
      yield* Effect.andThen((yield* call.boot()).run(Session.resume("a")), elapse(40_000))
      expect(yield* call.received("response.create")).toEqual([])
    })
  )

  it.effect("runs the tool that the model called while no one was attached", () =>
    Effect.gen(function* () {
      const { runs, tools } = slowTool()
      const call = yield* attached(booking, { tools })
      yield* Effect.all([call.node.harness.drain(0), speak(call.caller), elapse(2000)])
      yield* Effect.andThen((yield* call.boot()).run(Session.resume("a", { tools })), elapse(5000))
      expect([runs.length, yield* call.caller.heardMs]).toEqual([1, 500])
      expect(yield* call.received("conversation.item.delete")).toHaveLength(1)
      expect(yield* call.simulator.refusals).toEqual([])
    })
  )

  it.effect("asks for a turn that the vendor never got", () =>
    Effect.gen(function* () {
      const call = yield* attached([{ steps: [{ say: "Hello.", durationMs: 400 }] }])
      yield* Effect.all([call.simulator.inject("stall"), call.session.requestTurn(), call.simulator.inject("drop")])
      yield* elapse(3000)
      expect(yield* call.caller.heardMs).toBe(400)
    })
  )

  it.effect("is refused, and leaves the log as it was, for another call or a provider that cannot attach", () =>
    Effect.gen(function* () {
      const call = yield* attached([])
      yield* call.node.harness.drain(0)
      const { run } = yield* call.boot()
      expect(yield* reasonOf(run(Session.resume("a", { vendorCallId: "rtc_2" })))).toBe("InvalidInput")
      expect(yield* reasonOf(run(Effect.provide(Session.resume("a"), FakeProvider.layer())))).toBe("Unsupported")
      expect((yield* call.log("a")).at(-1).type).toBe("session.suspended")
    })
  )
})

describe("the end of the vendor's call", () => {
  const ended = { reason: "caller_hung_up", by: "client" }

  it.effect("ends the session, with no error", () =>
    Effect.gen(function* () {
      const call = yield* attached([])
      yield* call.caller.hangUp
      expect(yield* call.session.awaitEnd).toEqual(ended)
      expect((yield* call.report).errors).toEqual([])
    })
  )

  it.effect("is found by attaching again if the socket was only dropped, and no fallback is tried", () =>
    Effect.gen(function* () {
      const provider = VoiceProvider.layerFailover(
        Layer.provide(Simulator.layerAdapter({ url: "ws://vendor.invalid" }), Simulator.layerSocket),
        FakeProvider.layer()
      )
      const { services, start } = yield* rig({ provider: Layer.provideMerge(provider, Simulator.layer()) })
      const simulator = yield* Effect.provideContext(Effect.service(Simulator), services)
      const caller = yield* simulator.vendorCall("rtc_1")
      const session = yield* start({ vendorCallId: "rtc_1" })
      yield* Effect.all([simulator.inject("refused_configuration"), simulator.inject("drop"), elapse(1000)])
      expect((yield* session.awaitEnd).reason).toBe("provider_error")

      const next = yield* start({ vendorCallId: "rtc_1" })
      yield* Effect.all([simulator.inject("drop"), caller.hangUp, elapse(1000)])
      expect(yield* next.awaitEnd).toEqual(ended)
    })
  )

  it.effect("ends the log of a resume that comes too late", () =>
    Effect.gen(function* () {
      const call = yield* attached([])
      yield* Effect.andThen(call.node.harness.drain(0), call.caller.hangUp)
      expect(yield* reasonOf((yield* call.boot()).run(Session.resume("a")))).toBe("Ended")
      expect((yield* call.log("a")).at(-1)).toMatchObject({ type: "session.ended", ...ended })
    })
  )
})

it.effect("a call that is not found at first is tried for a few seconds", () =>
  Effect.gen(function* () {
    const { boot, simulator } = yield* vendor()
    const { run } = yield* boot()
    const start = (vendorCallId) => Effect.forkChild(run(Session.start({ vendorCallId })))
    const [late, never] = [yield* start("rtc_late"), yield* start("rtc_never")]
    yield* Effect.all([elapse(500), simulator.vendorCall("rtc_late"), elapse(8000)])
    yield* (yield* Fiber.join(late)).ready
    expect(yield* Effect.flip(Fiber.join(never))).toMatchObject({ code: "call_id_not_found", status: 404 })
  })
)

it.effect("OpenAI Live cannot attach, and says so before anything is opened", () =>
  Effect.gen(function* () {
    const sockets = Layer.provide(Simulator.layerSocket, Simulator.layer())
    const { start } = yield* rig({ provider: Layer.provide(OpenAiLive.layer({ url: "ws://vendor.invalid" }), sockets) })
    expect(yield* Effect.flip(start({ vendorCallId: "live_1" }))).toMatchObject({
      reason: { _tag: "Unsupported" },
      message: "The provider openai-live cannot attach to a call at the vendor"
    })
  })
)
