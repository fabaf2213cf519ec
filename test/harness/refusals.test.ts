import { describe, expect, it } from "@effect/vitest"
import { Context, Effect, Fiber, Layer } from "effect"
import { RealtimeSocket, VoiceProvider } from "effect-duplex"
import { ProviderError, SocketError } from "effect-duplex/protocol"
import { FakeProvider, Simulator } from "effect-duplex/testkit"
import { passInSteps as wait } from "../support/bridge.ts"
import { logged, rig } from "../support/harness.ts"
import { wires } from "../support/wires.ts"

/** A real adapter whose first handshakes get these answers. */
const refusing = (wire, answers) => {
  const knocks = []
  const sockets = Layer.effect(
    RealtimeSocket,
    RealtimeSocket.useSync((real) => ({
      connect(request, listener) {
        const answer = answers[knocks.push(request) - 1]
        if (answer === undefined) return real.connect(request, listener)
        return Effect.fail(new SocketError({ reason: { _tag: "Rejected" }, message: "refused", ...answer }))
      }
    }))
  )
  const provider = Simulator.layerAdapter({ wire, url: "ws://simulator.invalid" }).pipe(
    Layer.provide(sockets),
    Layer.provide(Layer.provide(Simulator.layerSocket, Simulator.layer({ wire })))
  )
  return { knocks, provider }
}

const startOn = Effect.fnUntraced(function* (provider) {
  const { start } = yield* rig({ provider })
  const starting = yield* Effect.forkChild(Effect.result(start()))
  yield* wait(7000)
  yield* Effect.addFinalizer(() => Effect.forkDetach(wait(5000)))
  return yield* Fiber.join(starting)
})

describe("at the start", () => {
  it.effect.each(wires)("a passing refusal is tried again, on %s", (wire) =>
    Effect.gen(function* () {
      const { knocks, provider } = refusing(wire, [{ status: 429 }, { status: 503 }, { status: 500 }])
      const { success: session } = yield* startOn(provider)
      const [first, second, third] = yield* logged(session, "provider.reconnecting")
      expect([knocks.length, first.sessionTimeMs]).toEqual([4, 0])
      expect(third.sessionTimeMs - second.sessionTimeMs).toBeGreaterThan(second.sessionTimeMs)
    })
  )

  it.effect.each([
    [{ status: 503 }, 6],
    [{ status: 401 }, 1],
    [{ status: 429, body: '{"error":{"code":"insufficient_quota","message":"Pay up"}}' }, 1],
    [{ reason: { _tag: "Unreachable" } }, 2]
  ])("a vendor that only answers %j is asked %i times", ([answer, count]) =>
    Effect.gen(function* () {
      const { knocks, provider } = refusing("openai-realtime", Array(20).fill(answer))
      const { failure } = yield* startOn(provider)
      expect([knocks.length, failure._tag, failure.status]).toEqual([count, "ProviderError", answer.status])
    })
  )
})

describe("in mid-call", () => {
  const withFallback = Effect.fnUntraced(function* (options?) {
    const built = yield* Effect.forEach([options, undefined], (each) =>
      Layer.build(Layer.fresh(FakeProvider.layer(each)))
    )
    const [first, second] = built.map((each, index) => ({ ...Context.get(each, VoiceProvider), id: `p${index}` }))
    const { start } = yield* rig({ provider: Layer.succeed(VoiceProvider, { ...first, fallbacks: [second] }) })
    return { session: yield* start(), fakes: built.map(Context.get(FakeProvider)) }
  })
  const quota = { type: "provider.error", code: "insufficient_quota", message: "Pay up", recoverable: false }

  it.effect("a lasting refusal moves to the fallback with what is owed, and never back", () =>
    Effect.gen(function* () {
      const { fakes, session } = yield* withFallback()
      yield* Effect.all([session.sendText("Hello?"), fakes[0].connections[0].emit(quota), wait(500)])
      expect([session.provider, fakes[1].connections[0].commands]).toEqual(["p1", [{ type: "turn" }]])
      yield* Effect.andThen(fakes[1].connections[0].emit(quota), wait(1000))
      expect([fakes[0].connections.length, (yield* session.awaitEnd).error.code]).toEqual([1, "insufficient_quota"])
    })
  )

  it.effect("a conversation that the vendor ended over its content is not taken elsewhere", () =>
    Effect.gen(function* () {
      const { fakes, session } = yield* withFallback()
      yield* fakes[0].connections[0].emit({
        type: "provider.closed",
        reason: "content",
        kind: "fatal",
        finalized: true
      })
      yield* wait(1000)
      expect([fakes[1].connections.length, (yield* session.awaitEnd).reason]).toEqual([0, "provider_error"])
    })
  )

  it.effect.each([
    ["nothing is owed", () => Effect.void, "p0"],
    ["it never gave what was owed", (session) => session.sendText("Hello?"), "p1"]
  ])("a connection that lasts, and is lost when %s, leads to the right provider", ([, owe, provider]) =>
    Effect.gen(function* () {
      const { fakes, session } = yield* withFallback()
      const drop = Effect.flatMap(fakes[0].latest, (model) =>
        model.emit({ type: "provider.closed", reason: "gone", kind: "retryable" })
      )
      yield* Effect.all([owe(session), drop, wait(11_000), drop, wait(1000)])
      expect(session.provider).toBe(provider)
    })
  )

  it.effect("a command that a lost connection fails is no error, since the log has it", () =>
    Effect.gen(function* () {
      const closed = new ProviderError({ reason: { _tag: "Closed" }, message: "gone" })
      const onCommand = ({ type }, model) =>
        type === "turn"
          ? Effect.void
          : Effect.andThen(model.emit({ type: "provider.closed", reason: "gone", kind: "retryable" }), closed)
      const { fakes, session } = yield* withFallback({ onCommand })
      yield* Effect.andThen(session.appendContext({ kind: "say", text: "Ready" }), wait(500))
      const { commands, options } = yield* fakes[0].latest
      expect([options.history[0].text, commands]).toEqual(["Ready", [{ type: "turn" }]])
    })
  )
})
