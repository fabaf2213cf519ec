import { describe, expect, it } from "@effect/vitest"
import { Effect, Layer } from "effect"
import { RealtimeSocket } from "effect-duplex"
import { GrokVoice, OpenAiRealtime } from "effect-duplex/providers"
import { Simulator } from "effect-duplex/testkit"
import { logged, pass, rig, types } from "../support/harness.ts"
import { server, wired } from "../support/realtime.ts"

const withoutPing = Layer.effect(
  RealtimeSocket,
  RealtimeSocket.useSync(({ connect }) => ({
    connect: (...args) => Effect.map(connect(...args), (socket) => ({ ...socket, ping: undefined }))
  }))
)
const url = "ws://vendor.invalid/"
const trouble = (session) => logged(session, "provider.(error|diagnostic|closed)")

for (const [wire, adapter, noChange] of [
  ["openai-realtime", OpenAiRealtime, { type: "realtime" }],
  ["grok-voice", GrokVoice, {}]
]) {
  describe(`${wire}, on a socket that cannot ping,`, () => {
    const probed = Effect.gen(function* () {
      const call = yield* wired(
        Layer.provide(adapter.layer({ url }), withoutPing),
        { limits: { maxReconnectAttempts: 0 } },
        [server.updated]
      )
      yield* pass(10_000)
      return call
    })

    it.effect("probes a quiet vendor with an update that changes nothing, and is ready only once", () =>
      Effect.gen(function* () {
        const call = yield* probed
        expect(call.sent("session.update")[1].session).toEqual(noChange)
        yield* call.push(server.updated)
        yield* pass(19_000)
        expect(types(yield* logged(call.session, "provider"))).toEqual(["provider.ready"])
      })
    )

    it.effect("gives up a vendor that does not answer", () =>
      Effect.gen(function* () {
        const call = yield* probed
        yield* pass(10_000)
        expect((yield* call.session.awaitEnd).error.message).toContain("sent nothing for 20 s")
      })
    )

    for (const named of [true, false]) {
      it.effect(`takes a refusal that ${named ? "names" : "does not name"} the probe as a sign of life`, () =>
        Effect.gen(function* () {
          const call = yield* probed
          yield* call.push(server.error("no", named ? call.frames().at(-1).event_id : "theirs"))
          yield* call.push(server.error("other", "theirs"))
          yield* pass(19_000)
          expect(yield* trouble(call.session)).toMatchObject([
            { diagnostic: { kind: "harmless_refusal" } },
            { type: "provider.error", code: "other" }
          ])
        })
      )
    }

    it.effect("stays on a quiet call with the simulator, which refuses no probe", () =>
      Effect.gen(function* () {
        const provider = Simulator.layerAdapter({ wire, url }).pipe(
          Layer.provide(withoutPing),
          Layer.provide(Simulator.layerSocket),
          Layer.provide(Simulator.layer({ wire }))
        )
        const session = yield* (yield* rig({ provider })).start()
        for (let step = 0; step < 12; step++) yield* pass(10_000)
        expect(yield* trouble(session)).toEqual([])
      })
    )
  })
}
