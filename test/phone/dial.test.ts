import { expect, it } from "@effect/vitest"
import { Effect, Fiber, Layer, Stream } from "effect"
import { TextToSpeech } from "effect-duplex"
import { Phone } from "effect-duplex/phone"
import { tone } from "effect-duplex/testkit"
import { pass, reasonOf } from "../support/harness.ts"
import { done, exchange, heardMs, tool, wait } from "../support/phone.ts"
import { reportOf } from "../support/recordings.ts"

const numbers = { "+15550101": "busy", "+15550102": "no_answer", "+15550103": "failed", "+15550104": "machine" }
const carrier = { numbers }
const speak = () => Stream.make({ data: tone(2000), sampleRate: 24_000, channels: 1 })
const services = Layer.succeed(TextToSpeech, { model: "tone", open: () => Effect.succeed({ speak }) })

it.effect("whoever answers a dial has the agent, which knows the parameters", () =>
  Effect.gen(function* () {
    const { fake, phone, sent } = yield* exchange({ onStarted: undefined })
    const result = yield* done(phone.dial("+15550109", { parameters: { order: "7" } }))
    const { session } = yield* done(fake.answerer(result))
    expect(result).toEqual({ outcome: "answered", sessionId: session.id, carrierCallId: "call-1" })
    expect(session.metadata.phone).toMatchObject({
      direction: "outbound",
      party: "+15550109",
      parameters: { order: "7" }
    })
    yield* wait(20)
    expect(sent("turn")).toHaveLength(1)
  })
)

it.effect.each(Object.entries(numbers).slice(0, 3))("a dial to %s is %s, and has a log", ([to, outcome]) =>
  Effect.gen(function* () {
    const { log, phone, provider } = yield* exchange({}, { carrier })
    const result = yield* done(phone.dial(to, { timeout: "5 seconds" }))
    const { end, metadata, milestones } = reportOf(yield* log(result.sessionId))
    expect([result.outcome, end.reason, metadata.phone.party]).toEqual([outcome, `dial_${outcome}`, to])
    expect([milestones.length, provider.connections]).toEqual([2, []])
  })
)

it.effect.each([
  ["the host's voice", services, "Call us back", 2000],
  ["the model's", Layer.empty, "Call us back", 1000],
  ["nothing", services, undefined, 0]
])("a machine hears %s, and is hung up on", ([, services, message, ms]) =>
  Effect.gen(function* () {
    const { fake, log, model, phone, sent } = yield* exchange({ onStarted: undefined }, { carrier, services })
    const result = yield* done(phone.dial("+15550104", { message, detectMachine: true }))
    const machine = yield* done(fake.answerer(result))
    yield* wait(100)
    const turns = sent("turn").map(({ guidance }) => guidance)
    expect(turns).toEqual(ms === 1000 ? [expect.stringContaining("Call us back")] : [])
    if (ms === 1000) yield* model().speak("a", 1000)
    expect([result.outcome, yield* done(machine.awaitEnd)]).toEqual(["machine", "agent"])
    expect(Math.abs((yield* heardMs(machine)) - ms)).toBeLessThan(20)
    expect((yield* log(result.sessionId)).at(-1).reason).toBe("answered_by_machine")
  })
)

it.effect("a message is not left again after a crash", () =>
  Effect.gen(function* () {
    const { addNode, fake, kill, phone } = yield* exchange({}, { carrier, services })
    const machine = yield* done(Effect.flatMap(phone.dial("+15550104", { message: "Call us" }), fake.answerer))
    yield* Effect.all([wait(500), kill, addNode()])
    expect([yield* done(machine.awaitEnd), (yield* heardMs(machine)) < 1000]).toEqual(["agent", true])
  })
)

it.effect("a dial that is interrupted stops ringing", () =>
  Effect.gen(function* () {
    const { phone, requests } = yield* exchange({}, { carrier })
    const dialling = yield* Effect.forkChild(phone.dial("+15550102"))
    yield* Effect.andThen(wait(500), Fiber.interrupt(dialling))
    expect(requests.map(({ type }) => type)).toEqual(["dial", "hang_up"])
  })
)

it.effect("dials are limited by the minute, refused while draining, and checked before anything rings", () =>
  Effect.gen(function* () {
    const { harness, phone, requests } = yield* exchange({ limits: { maxDialsPerMinute: 2 } }, { carrier })
    const bad = [
      { parameters: { "a-b": "c" } },
      { parameters: { a: "\n" } },
      { parameters: { a: "é".repeat(200) } },
      { message: " " },
      { message: "a".repeat(401) },
      { timeout: 1 },
      { from: "me" }
    ]
    for (const options of bad) expect(yield* reasonOf(phone.dial("+15550101", options))).toBe("InvalidInput")
    expect(requests).toEqual([])
    const busy = done(phone.dial("+15550101"))
    yield* Effect.all([busy, busy])
    expect(yield* reasonOf(busy)).toBe("LimitExceeded")
    yield* Effect.all([pass("1 minute"), busy, harness.drain(0)])
    expect([yield* reasonOf(busy), requests.length]).toEqual(["LimitExceeded", 3])
  })
)

it.effect("a tool's dial needs the list, is in its own call's log, and is not made again when the tool is", () =>
  Effect.gen(function* () {
    const results = []
    const handler = Effect.fnUntraced(function* () {
      results.push(yield* reasonOf(Phone.dial("+19005550100")))
      results.push((yield* Phone.dial("+15550101")).outcome)
      results.push(yield* reasonOf(Phone.dial("+15550102")))
    })
    const agent = { tools: [tool("ring", handler, { repeatable: true })] }
    const { addNode, kill, log, request, requests, ring } = yield* exchange({ agent, allow: ["+1555*"] }, { carrier })
    const caller = yield* ring()
    yield* Effect.all([request("ring"), wait(1500), kill, addNode(), wait(1000)])
    expect(results).toEqual(["NotAllowed", "busy", "NotAllowed", "busy", "OutcomeUnknown"])
    expect(requests.filter(({ type }) => type === "dial")).toHaveLength(2)
    expect(yield* log(caller.session.id, "phone.settled")).toMatchObject([{ outcome: "busy" }, { outcome: "unknown" }])
  })
)
