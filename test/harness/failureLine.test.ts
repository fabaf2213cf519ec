import { expect, it } from "@effect/vitest"
import { Effect, Layer, Logger } from "effect"
import { Budget, VoiceProvider } from "effect-duplex"
import { ProviderError } from "effect-duplex/protocol"
import { call, pass, rig } from "../support/harness.ts"

const linesOf = (effect) =>
  Effect.suspend(() => {
    const lines = []
    const logger = Logger.make(({ logLevel, message }) => lines.push(`${logLevel} ${message}`))
    return Effect.as(Effect.provide(Effect.scoped(effect), Logger.layer([logger])), lines)
  })

const revoked = [
  { type: "provider.error", message: "The key\nwas \x1b[2Jrevoked", code: "invalid_api_key", recoverable: false },
  { type: "provider.closed", reason: "refused", kind: "fatal" }
]

it.effect("a call that ends in an error gives one line, with its id and cause, and any other call none", () =>
  Effect.gen(function* () {
    const lines = yield* linesOf(
      Effect.gen(function* () {
        const { model, start } = yield* call({ id: "a" })
        yield* Effect.andThen(model.emit(...revoked), pass(100))
        yield* (yield* start({ id: "b" })).close()
        yield* (yield* start({ id: "c" })).close("payment_failed")
        yield* Budget.attach(yield* start({ id: "d" }), { idleTimeout: 1000 })
        yield* pass(2000)
      })
    )
    expect(lines).toEqual([
      expect.stringMatching(/^Error The call a ended as provider_error: .*The key was \\u001b\[2Jrevoked/),
      "Error The call c ended as payment_failed",
      expect.stringMatching(/^Warn The call d ended as idle_timeout: /)
    ])
  })
)

it.effect("so does one that could not start", () =>
  Effect.gen(function* () {
    const { services } = yield* rig()
    const connect = () => Effect.fail(new ProviderError({ reason: { _tag: "Refused" }, message: "Bad key" }))
    const provider = Layer.succeed(VoiceProvider, {
      ...(yield* Effect.provideContext(VoiceProvider, services)),
      connect
    })
    const lines = yield* linesOf(Effect.flatMap(rig({ provider }), ({ start }) => Effect.flip(start({ id: "a" }))))
    expect(lines).toEqual([expect.stringMatching(/^Error The call a ended as provider_create_failed: .*Bad key/)])
  })
)

it.effect("onFailure takes the line's place, and does not hold the end up", () =>
  Effect.gen(function* () {
    const told = []
    const onFailure = (id, { reason }) => (told.push([id, reason]), Effect.never)
    const lines = yield* linesOf(
      Effect.flatMap(call({ id: "a" }, { harness: { onFailure } }), ({ model, session }) =>
        Effect.andThen(model.emit(...revoked), session.awaitEnd)
      )
    )
    expect([lines, told]).toEqual([[], [["a", "provider_error"]]])
  })
)
