import { describe, expect, it } from "@effect/vitest"
import { Effect, Fiber, Redacted } from "effect"
import { HoldSound, Tool } from "effect-duplex"
import { Line } from "effect-duplex/phone"
import { tone } from "effect-duplex/testkit"
import { reasonOf, watch } from "../support/harness.ts"
import { openAi } from "../support/openAiCalls.ts"
import { elapse, speak } from "../support/vendorCalls.ts"

/** A call in which the model has said two seconds' worth, and called a tool that does `use` with the line. */
const using = Effect.fnUntraced(function* (use, { options, settings, fault } = {}) {
  const results = []
  const handler = () => Effect.map(Effect.result(Line.use(use)), (result) => (results.push(result), "done"))
  const agent = { tools: [Tool.make("use", { description: "Uses", handler, ...settings })], vendorEvents: true }
  const turns = [{ on: "caller", steps: [{ say: "One moment.", durationMs: 2000 }, { call: "use" }] }]
  const phone = yield* openAi(turns, { agent, allow: ["+1555*", "sip:*@example.com"], ...options })
  if (fault !== undefined) phone.faults.refer.push(fault)
  const caller = yield* phone.ring()
  const session = yield* phone.session
  yield* Effect.andThen(speak(caller), elapse(700))
  return { ...phone, caller, results, session }
})

describe("keys", () => {
  it.effect("stop the agent, and are logged and told to the model", () =>
    Effect.gen(function* () {
      const call = yield* using(() => Effect.never)
      yield* Effect.andThen(call.caller.press("2"), elapse(5500))
      expect(yield* call.log("key|audio.interrupted|message")).toMatchObject([
        { type: "audio.interrupted" },
        { key: "2" },
        { text: expect.stringContaining("keypad: 2") }
      ])
    })
  )

  it.effect("that are collected reach the tool, and no log, vendor event or frame of ours", () =>
    Effect.gen(function* () {
      const call = yield* using((line) => line.collectKeys({ shareWithVendor: true }))
      const { items } = yield* watch(call.session.vendorEvents)
      yield* Effect.all([call.caller.press("4BDC7A#"), elapse(5000), call.session.close()])
      expect(Redacted.value(call.results[0].success.keys)).toBe("4BDC7A")
      expect(yield* call.log("phone.settled|key")).toMatchObject([{ outcome: "terminator", count: 6 }])
      const keys = items.flatMap(({ frame }) => (frame.type.includes("dtmf") ? [frame.event] : []))
      expect(keys).toEqual(Array.from({ length: 7 }, () => "<redacted>"))
      expect(JSON.stringify([yield* call.log(), yield* call.simulator.received, items])).not.toMatch(/BDC|"[A-D]"/)
    })
  )

  it.effect("stay hidden on the node that takes a collection over", () =>
    Effect.gen(function* () {
      const call = yield* using((line) => line.collectKeys({ shareWithVendor: true }))
      yield* Effect.all([call.caller.press("41"), call.stop])
      yield* Effect.all([(yield* call.addNode()).attach("rtc_1"), call.caller.press("11"), elapse(5000)])
      expect(yield* call.log("key|message")).toEqual([])
    })
  )

  it.effect("that the caller hangs up on are settled in the log", () =>
    Effect.gen(function* () {
      const call = yield* using((line) => line.collectKeys({ shareWithVendor: true }))
      yield* Effect.andThen(call.caller.hangUp, elapse(100))
      expect(yield* call.log("phone.settled")).toMatchObject([{ outcome: "caller_left" }])
    })
  )
})

describe("a transfer", () => {
  it.effect.each([
    ["+1 555 0123", "tel:+15550123"],
    ["sip:desk@example.com", "sip:desk@example.com"]
  ])("to %s follows the last words, ends the session, and hangs up only after its time", ([to, target]) =>
    Effect.gen(function* () {
      const call = yield* using((line) => line.transfer(to))
      yield* elapse(1000)
      expect(call.actions()).toEqual(["accept"])
      yield* elapse(15_000)
      expect(call.actions()).toEqual(["accept", `refer ${target}`])
      expect(call.results).toMatchObject([{ success: { outcome: "handed_over" } }])
      expect((yield* call.session.awaitEnd).reason).toBe("transferred")
      yield* elapse(6000)
      expect(call.actions().at(-1)).toBe("hangup")
    })
  )

  it.effect.each([
    ["Refused", { status: 400 }],
    ["Timeout", {}]
  ])("that OpenAI does not take fails as %s, and the agent keeps the caller", ([reason, fault]) =>
    Effect.gen(function* () {
      const call = yield* using((line) => line.transfer("+15550123"), { fault })
      yield* elapse(40_000)
      expect(call.results).toMatchObject([{ failure: { reason: { _tag: reason } } }])
      expect(call.actions()).toEqual(["accept", "refer tel:+15550123"])
      yield* Effect.andThen(call.session.close(), elapse(100))
      expect(call.actions().at(-1)).toBe("hangup")
    })
  )

  it.effect("that a stopped node left open is not sent again", () =>
    Effect.gen(function* () {
      const call = yield* using((line) => line.transfer("+15550123"), { fault: {}, settings: { repeatable: true } })
      yield* Effect.all([elapse(2000), call.stop, (yield* call.addNode()).attach("rtc_1"), elapse(5000)])
      expect(call.actions()).toEqual(["accept", "refer tel:+15550123"])
      expect(call.results.at(-1)).toMatchObject({ success: { outcome: "failed" } })
    })
  )

  it.effect.each([
    ["Unsupported", (line) => line.transfer("+15550123", { summary: "About a refund." })],
    ["NotAllowed", (line) => line.transfer("+19005550123")],
    ["Unsupported", (line) => line.collectKeys()],
    ["Unsupported", (line) => line.sendKeys("1")]
  ])("or what else OpenAI may not be asked is refused as %s, case %#", ([reason, use]) =>
    Effect.gen(function* () {
      const call = yield* using(use)
      expect([call.results[0].failure.reason._tag, call.actions()]).toEqual([reason, ["accept"]])
    })
  )
})

it.effect("a hold sound does nothing, so that one agent serves every carrier", () =>
  Effect.gen(function* () {
    const sound = { data: tone(500), sampleRate: 24_000, channels: 1 }
    const onSession = (session) => HoldSound.attach(session, { sound })
    const call = yield* using(() => Effect.sleep(8000), { options: { onSession } })
    yield* elapse(10_000)
    expect([yield* call.log("host|audio"), call.errors]).toEqual([[], []])
  })
)

describe("the end of a session", () => {
  it.effect("hangs up, once the last words have been played", () =>
    Effect.gen(function* () {
      const call = yield* using(() => Effect.void)
      yield* Effect.all([call.session.hangUp(), elapse(5000)], { concurrency: 2 })
      expect(call.actions()).toEqual(["accept", "hangup"])
      expect(yield* call.caller.heardMs).toBe(2000 + "Noted.".length * 60)
    })
  )

  it.effect.each(["drain", "stop", "takeover"])("by a %s leaves the call to another node, with its facts", (how) =>
    Effect.gen(function* () {
      const calls = []
      const onSession = (_, call) => Effect.sync(() => calls.push(call))
      let runs = 0
      const call = yield* using(() => Effect.sleep((runs++, 5000)), { options: { onSession } })
      yield* how === "drain" ? call.harness.drain(0) : how === "stop" ? call.stop : Effect.void
      const session = yield* (yield* call.addNode()).attach("rtc_1")
      yield* elapse(20_000)
      expect((yield* call.session.awaitEnd).reason).toBe(how === "takeover" ? "taken_over" : "session_suspended")
      expect([call.actions(), runs, calls[1]]).toEqual([["accept"], 1, calls[0]])
      expect(yield* call.log("assistant.turn")).toEqual([])
      yield* Effect.andThen(session.close(), elapse(100))
      expect([call.actions(), call.errors]).toEqual([["accept", "hangup"], []])
    })
  )

  it.effect("by a drain of a quiet call does not make the next node speak", () =>
    Effect.gen(function* () {
      const call = yield* using(() => Effect.void)
      yield* Effect.all([elapse(5000), call.harness.drain(0), (yield* call.addNode()).attach("rtc_1"), elapse(3000)])
      expect(yield* call.log("assistant.turn")).toEqual([])
    })
  )

  it.effect("at a limit has the model apologise first, and keeps its reason", () =>
    Effect.gen(function* () {
      const phone = yield* openAi([], { limits: { idleTimeout: 2000 } })
      const caller = yield* phone.ring()
      yield* elapse(5000)
      expect(JSON.stringify(yield* phone.simulator.received)).toContain("Say sorry")
      expect([yield* caller.heardMs, phone.actions()]).toEqual(["Noted.".length * 60, ["accept", "hangup"]])
      expect(yield* phone.log("session.ended")).toMatchObject([{ reason: "idle_timeout" }])
    })
  )

  it.effect("over the store hangs up, since nothing would bring the call back", () =>
    Effect.gen(function* () {
      const phone = yield* openAi()
      const node = yield* phone.addNode({}, { limits: { maxPendingAppends: 8 } })
      yield* (yield* node.ring()).press("1".repeat(20))
      yield* elapse(4000)
      expect(phone.actions()).toEqual(["accept", "hangup"])
    })
  )
})

describe("attaching by a call's id", () => {
  it.effect("knows who called, also when the agent has a phone in its metadata", () =>
    Effect.gen(function* () {
      const callers = []
      const agent = ({ from }) => Effect.succeed((callers.push(from), { metadata: { phone: "mobile" } }))
      const phone = yield* openAi([], { agent })
      yield* Effect.all([phone.ring(), phone.stop])
      yield* (yield* phone.addNode()).attach("rtc_1")
      expect(callers).toEqual(["+15550100", "+15550100"])
    })
  )

  it.effect("runs a browser's call with its parameters, and accepts nothing", () =>
    Effect.gen(function* () {
      const phone = yield* openAi([], { agent: (call) => Effect.succeed({ instructions: call.parameters.user }) })
      yield* phone.answer("rtc_1")
      const session = yield* Effect.scoped(phone.attach("rtc_1", { parameters: { user: "ada" } }))
      expect(yield* reasonOf(phone.attach("rtc_1"))).toBe("InUse")
      yield* Effect.all([session.ready, session.close(), elapse(100)])
      expect(yield* phone.received("session.update")).toMatchObject([{ session: { instructions: "ada" } }])
      expect(phone.actions()).toEqual(["hangup"])
      expect(yield* reasonOf(phone.attach("rtc_1"))).toBe("Ended")
    })
  )

  it.effect("fails with a typed error for an id that is not valid, or not known", () =>
    Effect.gen(function* () {
      const phone = yield* openAi()
      expect(yield* reasonOf(phone.attach("../x"))).toBe("InvalidInput")
      const unknown = yield* Effect.forkChild(Effect.flip(phone.attach("rtc_none")))
      yield* elapse(8000)
      expect(yield* Fiber.join(unknown)).toMatchObject({ reason: { _tag: "Refused" }, status: 404 })
    })
  )
})
