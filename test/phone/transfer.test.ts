import { expect, it } from "@effect/vitest"
import { Effect, Schema } from "effect"
import { Line, PhoneError } from "effect-duplex/phone"
import { done, exchange, heardMs, tool, wait } from "../support/phone.ts"
import { reportOf } from "../support/recordings.ts"

const numbers = { "+15550101": "busy", "+15550102": "no_answer", "+15550103": "failed" }
const parameters = Schema.Struct({ to: Schema.String, summary: Schema.optional(Schema.String) })
const handler = ({ summary, to }) => Line.use((line) => line.transfer(to, { summary, timeout: "5 seconds" }))

const transferring = Effect.fnUntraced(function* (phone, { onRequest, ...settings } = {}) {
  const agent = { tools: [tool("transfer", handler, { parameters, ...settings })] }
  const made = yield* exchange({ agent, allow: ["+1555*"], ...phone }, { carrier: { numbers, onRequest } })
  const answers = () => made.sent("tool_result").map(({ answer }) => answer.result?.outcome ?? answer.error)
  return { ...made, answers, caller: yield* made.ring() }
})

it.effect(
  "a transfer waits for the agent's last words, and one that is answered ends the session but not the call",
  () =>
    Effect.gen(function* () {
      const { caller, log, model, request, requests } = yield* transferring()
      yield* Effect.all([model().speak("a", 2000), request("transfer", { to: "+1 (555) 010-9", summary: "A refund" })])
      yield* wait(1900)
      expect(requests).toEqual([])
      expect(yield* done(caller.awaitEnd)).toBe("transferred")
      yield* wait(3000)
      expect(yield* heardMs(caller)).toBeGreaterThan(1980)
      expect(requests).toEqual([{ type: "transfer", to: "+15550109", summary: "A refund" }])
      const { end, errors, milestones } = reportOf(yield* log(caller.session.id))
      expect([end.reason, errors, milestones.slice(1).map(({ text }) => text)]).toEqual([
        "transferred",
        [],
        ["Transferring to +15550109, with the summary: A refund", "Transfer: answered"]
      ])
    })
)

it.effect.each(Object.entries(numbers))(
  "after a transfer to %s the agent is told %s, and is heard again",
  ([to, outcome]) =>
    Effect.gen(function* () {
      const { answers, caller, model, request, sent } = yield* transferring({ limits: { resumeTimeout: 2000 } })
      yield* Effect.all([request("transfer", { to }), wait(5100), model().speak("b", 500), wait(1000)])
      expect([answers(), sent("turn")]).toEqual([[outcome], []])
      expect(yield* heardMs(caller)).toBeGreaterThan(480)
    })
)

it.effect("a transfer goes on when its tool times out, and the model is told how it ended", () =>
  Effect.gen(function* () {
    const { request, sent } = yield* transferring({}, { timeout: "1 second" })
    yield* Effect.all([request("transfer", { to: "+15550102" }), wait(5500)])
    expect(sent("turn")).toMatchObject([{ guidance: expect.stringContaining("nobody answered") }])
  })
)

it.effect("a caller who hangs up during the ringing ends the session", () =>
  Effect.gen(function* () {
    const { caller, log, request } = yield* transferring()
    yield* Effect.all([request("transfer", { to: "+15550102" }), wait(1000), caller.hangUp, wait(3500)])
    expect(yield* log(caller.session.id, "phone.settled|session.ended")).toMatchObject([
      { outcome: "caller_left" },
      { reason: "caller_hung_up" }
    ])
  })
)

it.effect("a carrier that refuses leaves the caller with the agent, who can still hang up", () =>
  Effect.gen(function* () {
    const refusal = new PhoneError({ reason: { _tag: "Refused" }, message: "No credit" })
    const onRequest = ({ type }) => (type === "transfer" ? Effect.fail(refusal) : Effect.void)
    const { answers, caller, log, request } = yield* transferring({}, { onRequest })
    yield* request("transfer", { to: "+15550109" })
    yield* done(caller.session.close())
    expect([answers(), yield* done(caller.awaitEnd)]).toEqual([[expect.stringContaining("No credit")], "agent"])
    expect(reportOf(yield* log(caller.session.id)).errors[0]).toMatchObject({
      type: "phone.settled",
      message: "No credit"
    })
  })
)

it.effect.each([true, false])(
  "a node that dies during the ringing does not ring twice (repeatable: %s)",
  (repeatable) =>
    Effect.gen(function* () {
      const { addNode, caller, kill, log, request, requests } = yield* transferring({}, { repeatable })
      yield* Effect.all([request("transfer", { to: "+15550102" }), wait(1000), kill])
      const next = yield* addNode()
      yield* wait(7000)
      expect(requests).toHaveLength(1)
      expect(yield* log(caller.session.id, "phone.settled")).toMatchObject([{ outcome: "no_answer" }])
      expect(JSON.stringify([next.model().options.history, next.model().commands])).toMatch(
        repeatable ? /no_answer/ : /nobody answered/
      )
    })
)

it.effect("a caller who comes back through another node is told there why", () =>
  Effect.gen(function* () {
    const { addNode, caller, log, request, requests } = yield* transferring({ limits: { resumeTimeout: 2000 } })
    yield* request("transfer", { to: "+15550101" })
    const next = yield* addNode()
    yield* wait(2000)
    const { commands, options } = next.model()
    expect([JSON.stringify(options.history).includes("busy"), commands.length > 0]).toEqual([true, true])
    yield* Effect.all([next.model().speak("b", 500), wait(5000)])
    expect([(yield* heardMs(caller)) > 480, requests.length]).toEqual([true, 1])
    expect(yield* log(caller.session.id, "session.ended")).toEqual([])
  })
)

it.effect.each([
  [undefined, "+15550100", "not among"],
  [["+1555*"], "+19005550100", "not among"],
  [["+15550100"], "+155501001", "not among"],
  [["sip:*@example.com"], "sip:a@example.com.evil.test", "not among"],
  [["sip:*@example.com"], "sip:a@exampleXcom", "not among"],
  [["sip:desk@example.com*"], "sip:desk@example.com.evil.test", "not among"],
  [["*"], "sip:a@example.com?X-Header=1", "must be a number"],
  [["*"], "+15550100&PJSIP/1900", "must be a number"],
  [["*"], "+15550100</Number><Number>+1900", "must be a number"],
  [["*"], "+15550100\n", "must be a number"],
  [["sip:*@example.com"], "sip:desk.2@example.com", "answered"],
  [["+1 555 0100"], "tel:+1-555-0100", "answered"]
])("with the list %j, a tool's transfer to %j is %j", ([allow, to, said]) =>
  Effect.gen(function* () {
    const { answers, request, requests } = yield* transferring({ allow })
    yield* Effect.all([request("transfer", { to }), wait(1100)])
    expect([answers(), requests.length]).toEqual([[expect.stringContaining(said)], said === "answered" ? 1 : 0])
  })
)

it.effect("a hook that transfers anywhere says so, and a call's transfers are limited", () =>
  Effect.gen(function* () {
    const results = []
    const attempt = (anywhere) =>
      Line.use((line) =>
        Effect.map(Effect.result(line.transfer("+15550101", { anywhere })), (each) => results.push(each))
      )
    yield* transferring({
      allow: [],
      onStarted: () => Effect.forEach([undefined, "false", true, true, true], attempt),
      limits: { maxDialsPerCall: 2 }
    })
    yield* wait(4000)
    expect(results.map((each) => each.success?.outcome ?? each.failure.reason._tag)).toEqual([
      "NotAllowed",
      "NotAllowed",
      "busy",
      "busy",
      "LimitExceeded"
    ])
  })
)
