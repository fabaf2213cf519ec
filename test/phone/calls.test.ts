import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { EventStore, FailureMessage } from "effect-duplex"
import { Line, PhoneError } from "effect-duplex/phone"
import { ProviderError } from "effect-duplex/protocol"
import { Search } from "effect-duplex/stores"
import { tone } from "effect-duplex/testkit"
import { reasonOf } from "../support/harness.ts"
import { done, exchange, heardMs, tool, wait } from "../support/phone.ts"
import { reportOf } from "../support/recordings.ts"

const numbers = { from: "+15550123", to: "+15550100", parameters: { desk: "sales" } }

it.effect("who called whom is known to the agent, the hooks, the tools and the log", () =>
  Effect.gen(function* () {
    const seen = []
    const see = (call) => Effect.sync(() => void seen.push(call))
    const tools = [tool("who", () => Line.use((line) => see(line.call)))]
    const { log, request, ring } = yield* exchange({
      agent: (call) => Effect.as(see(call), { tools, metadata: { plan: "gold" } }),
      onSession: (_, call) => see(call),
      onStarted: () => Line.use((line) => see(line.call))
    })
    const caller = yield* ring(numbers)
    yield* request("who")
    const call = { ...numbers, carrier: "fake", carrierCallId: "call-1", direction: "inbound" }
    expect(seen).toEqual([call, call, call, call])
    expect(caller.session.metadata).toEqual({ plan: "gold", phone: { ...call, party: "+15550123" } })
    expect(reportOf(yield* log("fake-call-1")).milestones).toMatchObject([
      { text: "Connected by fake: +15550123 called +15550100" }
    ])
  })
)

it.effect.each([
  ["+15550999", { phone: "+15550999" }],
  [{ party: "birthday" }, { "phone.party": "birthday" }]
])("a call is found by its number and by the agent's own phone, %j", ([phone, own]) =>
  Effect.gen(function* () {
    const { harness, ring } = yield* exchange({ agent: { metadata: { phone } } })
    const { session } = yield* ring(numbers)
    yield* done(session.close())
    for (const metadata of [own, { "phone.party": numbers.from }]) {
      const { sessions } = yield* Effect.provideService(Search.page({ metadata }), EventStore, harness.store)
      expect(sessions).toMatchObject([{ sessionId: session.id, metadata: { phone } }])
    }
  })
)

it.effect("onSession can speak and use the line, and the greeting waits for it", () =>
  Effect.gen(function* () {
    const got = []
    const onSession = Effect.fnUntraced(function* (session) {
      yield* session.play({ data: tone(1000), sampleRate: 24_000 })
      got.push((yield* Line.use((line) => line.collectKeys({ length: 2 }))).endedBy)
    })
    const { ring, sent } = yield* exchange({ onSession, onStarted: undefined })
    const caller = yield* ring()
    yield* wait(1200)
    expect([(yield* heardMs(caller)) > 980, sent("turn")]).toEqual([true, []])
    yield* Effect.all([done(caller.press("12")), wait(100)])
    expect([got, sent("turn").length]).toEqual([["length"], 1])
  })
)

it.effect("an onSession that fails after it has used the line ends the call with an apology", () =>
  Effect.gen(function* () {
    const onSession = () => Line.use((line) => Effect.andThen(line.collectKeys(), Effect.fail("wrong PIN")))
    const { errors, ring, sent } = yield* exchange({ onSession, onStarted: undefined })
    const caller = yield* ring()
    yield* done(caller.press("1#"))
    expect([yield* done(caller.awaitEnd), errors, sent("turn")]).toEqual(["apology", ["wrong PIN"], []])
  })
)

it.effect("by default the agent speaks first, and the call is hung up once its last words have been heard", () =>
  Effect.gen(function* () {
    const { model, requests, ring, sent } = yield* exchange({ onStarted: undefined })
    const caller = yield* ring()
    expect(sent("turn")).toHaveLength(1)
    yield* model().speak("a", 1000)
    yield* done(caller.session.hangUp())
    expect([yield* done(caller.awaitEnd), requests]).toEqual(["agent", [{ type: "hang_up" }]])
    expect(yield* heardMs(caller)).toBeGreaterThan(980)
  })
)

it.effect("a caller who hangs up ends the session, with what they heard", () =>
  Effect.gen(function* () {
    const { log, model, requests, ring } = yield* exchange()
    const caller = yield* ring()
    yield* Effect.all([model().speak("a", 5000), wait(1000), caller.hangUp, wait(100)])
    const report = reportOf(yield* log(caller.session.id))
    expect([report.end, report.audio.heardMs, requests]).toEqual([{ reason: "caller_hung_up", by: "client" }, 1000, []])
  })
)

const refused = new ProviderError({ reason: { _tag: "InvalidConfig" }, message: "no key" })

it.effect.each([
  ["an agent that fails", { agent: () => Effect.fail("no such tenant") }],
  ["an agent that throws", { agent: () => JSON.parse("{") }],
  ["a hook that fails", { onSession: () => Effect.fail("no clip") }],
  ["a provider that refuses", {}, { fake: { onConnect: () => Effect.fail(refused) } }]
])("%s gets the caller an apology, and the host the error", ([, options, node]) =>
  Effect.gen(function* () {
    const { addNode, errors, fake, requests } = yield* exchange()
    yield* addNode(options, node)
    expect(yield* done(reasonOf(fake.ring()))).toBe("Ended")
    yield* wait(100)
    expect([requests, errors.length]).toEqual([[{ type: "hang_up" }], 1])
  })
)

it.effect("a call that fails gets the carrier's apology, unless the host has made its own", () =>
  Effect.gen(function* () {
    const { addNode, ring, ...first } = yield* exchange()
    const endOf = Effect.fnUntraced(function* ({ model }) {
      const caller = yield* ring()
      yield* model().emit({ type: "provider.closed", kind: "fatal", reason: "no credit" })
      return yield* done(caller.awaitEnd)
    })
    expect(yield* endOf(first)).toBe("apology")
    const clip = { data: tone(300), sampleRate: 24_000 }
    expect(yield* endOf(yield* addNode({ onSession: (session) => FailureMessage.attach(session, { clip }) }))).toBe(
      "agent"
    )
  })
)

it.effect("if the carrier does not take a hang-up, its next stream for the ended call is hung up", () =>
  Effect.gen(function* () {
    let failures = 1
    const down = new PhoneError({ reason: { _tag: "Unreachable" }, message: "down" })
    const onRequest = () => (failures-- > 0 ? Effect.fail(down) : Effect.void)
    const { errors, ring } = yield* exchange({}, { carrier: { onRequest } })
    const caller = yield* ring()
    yield* done(caller.session.close())
    expect([yield* done(caller.awaitEnd), errors[0]]).toEqual(["agent", down])
  })
)

it.effect("a call that is not by phone has a line that refuses", () =>
  Effect.gen(function* () {
    const line = yield* Line
    const tries = [line.transfer("+15550100"), line.sendKeys("1"), line.collectKeys()]
    expect(yield* Effect.forEach(tries, reasonOf)).toEqual(["Unsupported", "Unsupported", "Unsupported"])
  }).pipe(Effect.provide(Line.layerNone))
)
