import { expect, it } from "@effect/vitest"
import { Effect, Fiber } from "effect"
import { Budget, FailureMessage, Guardrail } from "effect-duplex"
import { PhoneError } from "effect-duplex/phone"
import { tone } from "effect-duplex/testkit"
import { done, exchange, heardMs, wait } from "../support/phone.ts"

const clip = { data: tone(300), sampleRate: 24_000 }
const attaching = (attach, options) => ({ onSession: (session) => attach(session, options) })
const fatal = ({ model }) => model().emit({ type: "provider.closed", kind: "fatal", reason: "no credit" })
const usage = ({ model }) =>
  model().emit({ type: "usage", source: "response", usage: { inputTokens: 5, outputTokens: 5, totalTokens: 10 } })
const nothing = () => Effect.void

it.effect("a caller hears a tone within 5 seconds while the vendor does not connect", () =>
  Effect.gen(function* () {
    const { addNode, fake } = yield* exchange()
    yield* addNode({}, { fake: { onConnect: () => Effect.sleep(4900) } })
    const ringing = yield* Effect.forkChild(fake.ring())
    yield* wait(4920)
    expect(yield* heardMs(yield* done(Fiber.join(ringing)))).toBe(240)
  })
)

it.effect("a vendor that never connects ends in a hang-up within a minute", () =>
  Effect.gen(function* () {
    const { addNode, errors, fake, requests } = yield* exchange()
    yield* addNode({}, { fake: { onConnect: () => Effect.never } })
    yield* Effect.andThen(Effect.forkChild(fake.ring()), wait(60_000))
    expect([requests, errors]).toMatchObject([[{ type: "hang_up" }], [{ reason: { _tag: "Timeout" } }]])
  })
)

it.effect("the tone goes on while the greeting does not come, and stops for good once it has", () =>
  Effect.gen(function* () {
    const { model, ring } = yield* exchange({ onStarted: undefined })
    const caller = yield* ring()
    yield* wait(8000)
    expect(yield* heardMs(caller)).toBe(480)
    yield* Effect.all([model().speak("a", 100), wait(200), caller.session.requestTurn(), wait(8000)])
    expect(yield* heardMs(caller)).toBeLessThan(600)
  })
)

it.effect("no tone plays over a caller who speaks before the greeting has come", () =>
  Effect.gen(function* () {
    const { model, ring } = yield* exchange({ onStarted: undefined })
    const caller = yield* ring()
    yield* Effect.andThen(model().emit({ type: "speech.started", streamId: "u" }), wait(5000))
    yield* Effect.andThen(model().emit({ type: "speech.stopped", streamId: "u" }), wait(3000))
    expect(yield* heardMs(caller)).toBe(0)
    yield* wait(2000)
    expect(yield* heardMs(caller)).toBe(240)
  })
)

it.effect("an agent that waits for the caller to speak first plays no tone", () =>
  Effect.gen(function* () {
    const caller = yield* (yield* exchange()).ring()
    yield* wait(8000)
    expect(yield* heardMs(caller)).toBe(0)
  })
)

it.effect.each([
  ["token_budget_exceeded", attaching(Budget.attach, { maxTokens: 1 }), usage],
  ["cost_unknown", attaching(Budget.attach, { maxCostUsd: 1, prices: () => undefined }), usage],
  ["budget_failed", attaching(Budget.attach, { maxCostUsd: 1, prices: () => JSON.parse("{") }), usage],
  ["idle_timeout", attaching(Budget.attach, { idleTimeout: 1000 }), nothing],
  ["max_duration_reached", { agent: { limits: { maxDuration: 1000 } } }, nothing],
  ["answer_failed", { agent: { limits: { answerTimeout: 300 } }, onStarted: undefined }, nothing],
  [
    "guardrail_tripped",
    attaching(Guardrail.attach, { name: "all", check: () => Effect.succeed(Guardrail.end("No")) }),
    ({ model }) => model().emit({ type: "transcript", role: "assistant", text: "Anything.", streamId: "a" })
  ],
  ["provider_error", attaching(FailureMessage.attach, { onFailure: nothing }), fatal]
])("a call that ends as %s gets an apology", ([reason, options, cause]) =>
  Effect.gen(function* () {
    const node = yield* exchange(options)
    const caller = yield* node.ring()
    yield* cause(node)
    expect([yield* done(caller.awaitEnd), (yield* caller.session.awaitEnd).reason]).toEqual(["apology", reason])
  })
)

it.effect("a failure hook that speaks takes the apology's place", () =>
  Effect.gen(function* () {
    const onSession = (session) => FailureMessage.attach(session, { onFailure: () => session.play(clip) })
    const node = yield* exchange({ onSession })
    const caller = yield* node.ring()
    yield* fatal(node)
    expect([yield* done(caller.awaitEnd), (yield* heardMs(caller)) > 280]).toEqual(["agent", true])
  })
)

it.effect("an apology that the carrier did not take is made on its next stream", () =>
  Effect.gen(function* () {
    let failures = 1
    const down = new PhoneError({ reason: { _tag: "Unreachable" }, message: "down" })
    const onRequest = () => (failures-- > 0 ? Effect.fail(down) : Effect.void)
    const { ring } = yield* exchange(attaching(Budget.attach, { idleTimeout: 500 }), { carrier: { onRequest } })
    expect(yield* done((yield* ring()).awaitEnd)).toBe("apology")
  })
)

it.effect("an idle timeout waits for an answer that is owed, and counts from its end", () =>
  Effect.gen(function* () {
    const { log, model, ring } = yield* exchange({
      ...attaching(Budget.attach, { idleTimeout: 1000 }),
      onStarted: undefined
    })
    const { session } = yield* ring()
    yield* wait(12_000)
    expect(yield* log(session.id, "turn.retried|session.ended")).toMatchObject([{ type: "turn.retried" }])
    yield* Effect.all([model().speak("a", 500), wait(1700)])
    expect(yield* log(session.id, "session.ended")).toMatchObject([{ reason: "idle_timeout" }])
  })
)
