import { expect, it } from "@effect/vitest"
import { Effect, Fiber, Redacted } from "effect"
import { logged, pass } from "../support/harness.ts"
import { realtime } from "../support/realtime.ts"
import { capture, digest, fromServer } from "../support/traces.ts"

it.effect("the sideband capture is one answer, heard whole, that a hang-up waits for", () =>
  Effect.gen(function* () {
    const [updated, ...rest] = fromServer(capture("openai-realtime", "webrtc-sideband"))
    const call = yield* realtime({ vendorCallId: "rtc_1" }, { model: "gpt-realtime" }, [updated])
    expect(Redacted.value(call.peer.request.url)).toBe("ws://vendor.invalid/?call_id=rtc_1")
    yield* call.session.sendText("Say hello.")
    const hangUp = yield* Effect.forkChild(call.session.hangUp())
    yield* Effect.all([call.push(rest.slice(0, -1)), pass(3000)])
    expect(hangUp.pollUnsafe()).toBeUndefined()
    yield* Effect.all([call.push(rest.at(-1)), pass(0), Fiber.join(hangUp)])

    const report = yield* call.report
    expect(digest(report)).toMatchObject({ said: ["user: Say hello.", "assistant: Hello there."], errors: [] })
    expect(report.audio.heardMs).toBe(3000)
    expect(call.sent("response.create")).toHaveLength(1)
    expect(yield* logged(call.session, "turn.retried|provider.diagnostic")).toEqual([])
  })
)
