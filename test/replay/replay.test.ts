import { describe, expect, it } from "@effect/vitest"
import { Effect, Layer, Stream } from "effect"
import { EventStore, Policy, Session } from "effect-duplex"
import { Export, RecordedTools, Replay, ReplayProvider, Shadow } from "effect-duplex/replay"
import { advanceUntilDone, checkRecording } from "effect-duplex/testkit"
import { logged, pass, reasonOf, rig } from "../support/harness.ts"
import { agent, record, reportOf, simulated, timeless, weather } from "../support/recordings.ts"
import { ended, log, said, started } from "../support/records.ts"
import { digest } from "../support/traces.ts"
import { wires } from "../support/wires.ts"

describe.each(wires)("on %s", (wire) => {
  it.effect.each(["realtime", "instant"])(
    "recording, replaying (%s) and recording again gives the same messages and calls",
    (pace) =>
      Effect.gen(function* () {
        const events = yield* record(wire)
        const first = reportOf(events)
        expect(first.calls.map((call) => call.status)).toEqual(["completed", "failed", "denied", "completed"])
        expect(first.messages.at(-1).text).toMatch(/^Bye </)
        for (const tools of [agent, yield* RecordedTools.make(events, { pace })]) {
          const [again, third] = yield* simulated(
            Effect.gen(function* () {
              const report = yield* Replay.run(events, { ...tools, pace })
              return [report, yield* Replay.run((yield* EventStore).read(report.sessionId), { ...tools, pace })]
            })
          )
          expect(timeless(again)).toEqual(timeless(first))
          expect(timeless(third)).toEqual(timeless(first))
          expect(again.usage).toEqual(first.usage)
          if (pace === "realtime") expect(again.latenciesMs).toEqual(first.latenciesMs)
        }
      })
  )
})

describe("the replay provider", () => {
  it.effect("keeps the recorded pace and capabilities, captures what it is sent, and closes as the recording did", () =>
    Effect.gen(function* () {
      const capabilities = { ...started.capabilities, supportsToolCalls: false }
      const events = log(
        { ...started, capabilities },
        2000,
        said("assistant", "Hi"),
        { type: "provider.closed", reason: "bye", finalized: true },
        ended
      )
      const { services, start } = yield* rig({ provider: ReplayProvider.layer(Stream.fromArray(events)) })
      const session = yield* start()
      yield* session.sendText("Ignored")
      yield* pass(1999)
      expect([session.capabilities, yield* logged(session, "transcript")]).toMatchObject([capabilities, []])
      yield* pass(1)
      expect(yield* logged(session, "transcript|provider.closed")).toMatchObject([
        { text: "Hi" },
        { reason: "bye", finalized: true }
      ])
      expect((yield* Effect.provideContext(ReplayProvider, services)).commands).toMatchObject([{ text: "Ignored" }])
    })
  )

  it.effect("closes as replay_complete if the recording has no close, and plays what trails a fatal error", () =>
    Effect.gen(function* () {
      const events = log(
        started,
        { type: "provider.error", message: "No quota", recoverable: false },
        50,
        said("user", "Last words")
      )
      const session = yield* (yield* rig({ provider: ReplayProvider.layer(events) })).start()
      expect((yield* session.awaitEnd).reason).toBe("provider_error")
      expect(yield* logged(session, "transcript|provider.closed")).toMatchObject([
        { text: "Last words" },
        { reason: "replay_complete" }
      ])
    })
  )
})

it.effect(
  "a metadata-only recording reports, and replay, shadow and WAV export refuse it before they open anything",
  () =>
    Effect.gen(function* () {
      const events = yield* record("openai-realtime", { audioRetention: "metadata" })
      expect(digest(reportOf(events)).said).toEqual(digest(reportOf(yield* record("openai-realtime"))).said)
      const { fake, services, store } = yield* rig()
      for (const use of [
        Replay.run(events),
        Shadow.run(events),
        Export.wav(events),
        Layer.build(ReplayProvider.layer(events))
      ]) {
        expect(yield* reasonOf(Effect.provideContext(use, services))).toBe("NoAudio")
      }
      expect([fake.connections, store.batches]).toEqual([[], []])
      expect(yield* reasonOf(Export.transcript([]))).toBe("Empty")
    })
)

describe("checkRecording", () => {
  it.effect("passes while the tools and the policy do as they did, and shows a change side by side", () =>
    Effect.gen(function* () {
      const events = yield* record("openai-realtime")
      const check = (changes) => advanceUntilDone(checkRecording(events, { ...agent, ...changes }), 500)
      expect((yield* check()).calls).toHaveLength(4)
      const tools = [weather("rain"), ...agent.tools.slice(1)]
      expect((yield* Effect.flip(check({ tools }))).message).toMatch(/"sky":"clear"} +\| .*"sky":"rain"/)
      expect((yield* check({ tools, ignore: ["weather"] })).calls[0].result).toEqual({ sky: "rain" })
      expect((yield* Effect.flip(check({ policy: () => Effect.succeed(Policy.allow) }))).message).toMatch(
        /denied: No refunds +\|/
      )
    })
  )
})

it.effect("recorded tools answer by arguments, then in order, and fail for a tool that was never called", () =>
  Effect.gen(function* () {
    const asked = (callId, city) => [
      { type: "tool.requested", call: { callId, name: "weather", arguments: { city } } },
      { type: "tool.completed", callId, outcome: { type: "completed", result: `sky of ${city}` } }
    ]
    const events = log(started, ...asked("a", "Oslo"), ...asked("b", "Rome"))
    const today = yield* RecordedTools.make(events, { tools: agent.tools })
    const calls = [...["Rome", "Bern"].map((city) => ({ call: "weather", arguments: { city } })), { call: "book" }]
    const report = yield* simulated(
      Effect.gen(function* () {
        const session = yield* Session.start(today)
        yield* Effect.andThen(session.sendText("Hi"), Effect.sleep(1000))
        return reportOf(yield* session.history())
      }),
      { scenario: { turns: [{ steps: calls }] } }
    )
    expect(report.calls.map((call) => call.result ?? call.code)).toEqual(["sky of Rome", "sky of Oslo", "not_recorded"])
  })
)
