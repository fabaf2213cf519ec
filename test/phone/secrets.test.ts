import { expect, it } from "@effect/vitest"
import { Effect, Redacted, Schema } from "effect"
import { Budget, IdlePolicy } from "effect-duplex"
import { Line } from "effect-duplex/phone"
import { done, exchange, tool, wait } from "../support/phone.ts"
import { allKeys, keyTones, soundsIn } from "../support/phoneTones.ts"

const card = "4111222233334444"

/** A call whose tool `ask` waits `afterMs`, and then collects a number of each length, `gapMs` apart. */
const paying = Effect.fnUntraced(function* (phone = {}, limits = {}) {
  const got = []
  const handler = Effect.fnUntraced(function* ({ afterMs = 0, gapMs = 0, lengths }) {
    yield* Effect.sleep(afterMs)
    for (const length of lengths) {
      const { keys } = yield* Line.use((line) => line.collectKeys({ length }))
      yield* Effect.sleep((got.push(Redacted.value(keys)), gapMs))
    }
  })
  const agent = { limits, tools: [tool("ask", handler, { parameters: Schema.JsonObject })] }
  const made = yield* exchange({ agent, limits: { handoverTimeout: 0 }, ...phone })
  const caller = yield* made.ring()
  let asked = 0
  return {
    ...made,
    caller,
    got,
    ask: (lengths, more) => made.request("ask", { lengths, ...more }, `c${++asked}`),
    press: (keys, gapMs = 0) => Effect.forEach(keys, (key) => Effect.andThen(done(caller.press(key)), wait(gapMs))),
    /** The keys and the messages in the log, once nothing more can come of them. */
    leaked: Effect.map(Effect.andThen(wait(5200), made.log(caller.session.id, "key|message")), (events) =>
      events.map(({ key, text }) => key ?? text).join("")
    )
  }
})

it.effect.each([
  ["part of a number", ({ ask, press }) => [press("4729"), wait(2000), ask([6]), press("15")], ["472915"]],
  ["a whole number and its #", ({ ask, press }) => [press("4729#"), wait(800), ask([6])], ["4729"]],
  [
    "slow keys while the tool looks something up",
    ({ ask, press }) => [ask([4], { afterMs: 5000 }), press("4729", 1500)],
    ["4729"]
  ],
  [
    "two numbers",
    ({ ask, press }) => [ask([16, 4], { afterMs: 6000 }), press(`${card}#1227#`), wait(2000)],
    [card, "1227"]
  ]
])("a collection takes what was keyed ahead of it: %s", ([, steps, expected]) =>
  Effect.gen(function* () {
    const call = yield* paying()
    yield* Effect.all(steps(call))
    expect([yield* call.leaked, call.got, call.sent("message")]).toEqual(["", expected, []])
  })
)

it.effect.each([
  ["at once", ({ ask, press }) => [ask([16, 4]), press(`${card}#1227#`)]],
  ["with a late #", ({ ask, press }) => [ask([16, 4]), press(card), wait(4000), press("#1227")]],
  ["after a gap", ({ ask, press }) => [ask([16, 4], { gapMs: 500 }), press(`${card}1227`)]],
  ["in another tool call", ({ ask, press }) => [ask([16]), press(`${card}#12`), ask([4]), press("27")]],
  [
    "after a pause, in another tool call",
    ({ ask, press }) => [ask([16]), press(card), wait(1500), press("12"), ask([4]), press("27")]
  ],
  ["after a key too many", ({ ask, press }) => [ask([16]), press(`${card}9`), ask([4]), press("1227")]],
  [
    "on a new stream",
    ({ ask, caller, press }) => [ask([16, 4]), press(card), caller.dropStream, wait(400), press("#1227")]
  ]
])("an expiry date that follows a card is collected whole, and stays secret: %s", ([, steps]) =>
  Effect.gen(function* () {
    const call = yield* paying()
    yield* Effect.all(steps(call))
    expect([yield* call.leaked, call.got]).toEqual(["", [card, "1227"]])
  })
)

it.effect("the rest of a number that timed out is no part of the next try", () =>
  Effect.gen(function* () {
    const { ask, got, leaked, press } = yield* paying()
    yield* Effect.all([ask([4]), press("47"), wait(5500), press("29"), ask([4]), press("4729")])
    expect([yield* leaked, got]).toEqual(["", ["47", "4729"]])
  })
)

it.effect.each(["here", "on the next node"])(
  "a number that comes long after a timeout stays secret %s, and a menu still works",
  (where) =>
    Effect.gen(function* () {
      const { addNode, ask, kill, leaked, press } = yield* paying()
      yield* Effect.all([ask([4]), wait(11_000), ...(where === "here" ? [] : [kill, addNode()]), wait(12_000)])
      yield* press("4729", 1500)
      expect(yield* leaked).toMatch(/^\(The caller pressed on the keypad: a number that is hidden\D*$/)
      yield* press("0")
      expect(yield* leaked).toMatch(/^\D*0\(The caller pressed on the keypad: 0\)$/)
    })
)

it.effect.each(["kill", "hang-up"])("keys that wait for a tool are not logged at a %s", (how) =>
  Effect.gen(function* () {
    const { addNode, ask, caller, kill, leaked, press } = yield* paying()
    yield* Effect.all([
      ask([4], { afterMs: 4000 }),
      press("472"),
      ...(how === "kill" ? [kill, addNode()] : [caller.hangUp])
    ])
    expect(yield* leaked).toBe("")
  })
)

it.effect("a slow caller is not cut off by the default timeout of tools", () =>
  Effect.gen(function* () {
    const { ask, got, log, caller, press } = yield* paying()
    yield* Effect.all([ask([16]), press(card, 4000)])
    expect([got, yield* log(caller.session.id, "tool.failed")]).toEqual([[card], []])
  })
)

it.effect("a tool that hangs after a collection still times out", () =>
  Effect.gen(function* () {
    const { ask, caller, log, press } = yield* paying({}, { toolTimeout: 2000 })
    yield* Effect.all([ask([1], { gapMs: 100_000 }), wait(3000), press("1"), wait(1900)])
    expect(yield* log(caller.session.id, "tool.failed")).toEqual([])
    yield* wait(200)
    expect(yield* log(caller.session.id, "tool.failed")).toMatchObject([{ code: "timeout" }])
  })
)

it.effect("a caller whose keys are not yet in the log is not idle", () =>
  Effect.gen(function* () {
    const onSession = (session) =>
      Effect.all([IdlePolicy.attach(session, { after: 2000 }), Budget.attach(session, { idleTimeout: 2000 })])
    const { caller, log, press } = yield* paying({ onSession })
    yield* press("12345678", 500)
    expect(yield* log(caller.session.id, "caller.prompted|session.ended")).toEqual([])
  })
)

it.effect.each([{}, { level: 400 }, { detune: 1.015 }, { detune: 0.985, twist: 0.6 }, { twist: 1.5 }])(
  "the tones of keys reach neither the stored audio nor the vendor, with no collection too: %j",
  (line) =>
    Effect.gen(function* () {
      const { caller, log, model } = yield* paying()
      const tones = keyTones(allKeys, line)
      yield* Effect.all([done(caller.say(tones)), wait(500), caller.session.flush])
      const stored = (yield* log(caller.session.id, "audio.input")).map(({ chunk }) => chunk.data)
      expect(Buffer.concat(stored).length).toBeGreaterThan(tones.data.length)
      expect([soundsIn(stored), soundsIn(model().audio)]).toEqual([0, 0])
    })
)
