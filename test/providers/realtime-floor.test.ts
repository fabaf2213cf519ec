import { describe, expect, it } from "@effect/vitest"
import { tone } from "effect-duplex/testkit"
import { Effect, Schema } from "effect"
import { Tool } from "effect-duplex"
import { logged, pass, settle, silence, types, watch } from "../support/harness.ts"
import { realtime, server } from "../support/realtime.ts"

const asks = ({ sent }) => sent("response.create")

const wait = Tool.make("wait", {
  description: "Takes its time",
  parameters: Schema.Struct({ ms: Schema.Finite }),
  handler: ({ ms }) => Effect.as(Effect.sleep(ms), `waited ${ms}`)
})
const waitCall = (callId, ms) => server.call("R", callId, "wait", JSON.stringify({ ms }))

describe("a request for a response", () => {
  it.effect("right after a cancel waits for the cancelled response to end, and is sent once", () =>
    Effect.gen(function* () {
      const call = yield* realtime()
      yield* call.push(server.created("R"), server.audio("R", "A", 500))
      yield* call.session.interrupt
      yield* call.session.requestTurn()
      yield* pass(200)
      expect([call.sent("response.cancel").length, asks(call).length]).toEqual([1, 0])
      yield* call.push(server.done("R", { status: "cancelled" }), server.reply("R2", "B", 100))
      yield* pass(30_000)
      expect(asks(call)).toHaveLength(1)
    })
  )

  it.effect("is merged with others made while the floor is taken, and keeps the latest guidance", () =>
    Effect.gen(function* () {
      const call = yield* realtime({ instructions: "Be brief." })
      yield* call.push(server.created("R"))
      yield* call.session.requestTurn({ guidance: "First." })
      yield* call.session.requestTurn({ guidance: "Second." })
      yield* call.session.sendText("Hello")
      yield* call.push(server.done("R"))
      expect(asks(call)).toHaveLength(1)
      expect(asks(call)[0].response.instructions).toMatch(/^Be brief\.\n[^]*\nSecond\.$/)
    })
  )

  it.effect("waits while the caller speaks, and then for the vendor's own answer", () =>
    Effect.gen(function* () {
      const call = yield* realtime()
      yield* call.push(server.speechStarted("U"))
      yield* call.session.requestTurn()
      yield* pass(3000)
      yield* call.push(server.speechStopped("U"))
      yield* pass(300)
      yield* call.push(server.created("R"))
      expect(asks(call)).toEqual([])
      yield* call.push(server.done("R"))
      expect(asks(call)).toHaveLength(1)
    })
  )

  it.effect("is not held for ever by a caller whose audio stops in mid-speech", () =>
    Effect.gen(function* () {
      const call = yield* realtime()
      yield* call.push(server.speechStarted("U"))
      yield* call.session.requestTurn()
      for (let second = 0; second < 20; second++) yield* Effect.andThen(call.session.sendAudio(tone(20)), pass(1000))
      expect(asks(call)).toEqual([])
      yield* pass(10_000)
      expect(asks(call)).toHaveLength(1)
    })
  )

  for (const named of [true, false]) {
    it.effect(
      `that loses to the vendor's own turn is retried after it, the refusal ${named ? "" : "not "}naming it`,
      () =>
        Effect.gen(function* () {
          const call = yield* realtime()
          yield* call.session.requestTurn({ guidance: "Mention the offer." })
          const refusal = server.error(
            "conversation_already_has_active_response",
            named ? asks(call)[0].event_id : null
          )
          yield* call.push(server.created("V"), refusal)
          yield* pass(2000)
          expect(asks(call)).toHaveLength(1)
          yield* call.push(server.done("V"))
          expect(asks(call).map((ask) => ask.response.instructions.endsWith("Mention the offer."))).toEqual([
            true,
            true
          ])
          expect(yield* logged(call.session, "provider.error")).toEqual([])
        })
    )
  }

  it.effect("that the caller talks over before it starts is cancelled, and made again", () =>
    Effect.gen(function* () {
      const call = yield* realtime()
      yield* call.session.requestTurn()
      yield* call.push(server.speechStarted("U"), server.created("R"))
      expect(call.sent("response.cancel")).toMatchObject([{ response_id: "R" }])
      yield* call.push(server.done("R", { status: "cancelled" }), server.speechStopped("U"))
      yield* call.push(server.reply("V", "A", 100))
      expect(asks(call)).toHaveLength(2)
    })
  )

  for (const [what, happen, code] of [
    ["is refused", (call) => call.push(server.error("invalid_value", asks(call)[0].event_id)), "invalid_value"],
    ["is ignored", () => pass(10_000), "response_not_started"],
    [
      "starts and then stalls",
      (call) => Effect.andThen(call.push(server.created("R")), pass(60_000)),
      "response_stalled"
    ]
  ]) {
    it.effect(`that ${what} is an error, and does not leave the session mute`, () =>
      Effect.gen(function* () {
        const call = yield* realtime({ limits: { answerTimeout: Infinity } })
        yield* call.session.requestTurn()
        yield* happen(call)
        yield* call.session.requestTurn()
        expect(yield* logged(call.session, "provider.error")).toMatchObject([{ code, recoverable: true }])
        expect(asks(call)).toHaveLength(2)
      })
    )
  }

  it.effect("commits the caller's audio first when turns are manual", () =>
    Effect.gen(function* () {
      const call = yield* realtime({}, { turnDetection: { type: "manual" } })
      yield* call.session.sendAudio(silence(200))
      yield* call.session.requestTurn()
      yield* call.push(server.reply("R", "A", 100))
      yield* call.session.requestTurn()
      expect(types(call.frames()).slice(1)).toEqual([
        "input_audio_buffer.append",
        "input_audio_buffer.commit",
        "response.create",
        "response.create"
      ])
    })
  )
})

describe("tool results", () => {
  it.effect("of parallel calls yield one response", () =>
    Effect.gen(function* () {
      const call = yield* realtime({ tools: [wait] })
      yield* call.push(server.created("R"), waitCall("c1", 50), waitCall("c2", 900), server.done("R"))
      yield* pass(100)
      expect([call.results().length, asks(call).length]).toEqual([1, 0])
      yield* pass(900)
      expect([call.results().length, asks(call).length]).toEqual([2, 1])
    })
  )

  it.effect("are not held back for ever by a slow call", () =>
    Effect.gen(function* () {
      const call = yield* realtime({ tools: [wait] })
      yield* call.push(server.created("R"), waitCall("c1", 50), waitCall("c2", 30_000), server.done("R"))
      yield* pass(50)
      yield* pass(3000)
      expect(asks(call)).toHaveLength(1)
      yield* call.push(server.reply("R2", "A", 100))
      yield* pass(30_000)
      expect([call.results().length, asks(call).length]).toEqual([2, 2])
    })
  )

  it.effect("do not cut off the filler that was spoken with their call", () =>
    Effect.gen(function* () {
      const call = yield* realtime({ tools: [wait] })
      const output = yield* watch(call.session.output)
      yield* call.push(server.created("R"), server.audio("R", "filler", 3000), waitCall("c1", 50))
      yield* pass(50)
      expect([call.results().length, asks(call).length]).toEqual([1, 0])
      yield* call.push(server.done("R"), server.reply("R2", "answer", 1000))
      expect(output.items.map((item) => item.chunk?.streamId)).toEqual([
        ...Array(30).fill("filler"),
        ...Array(10).fill("answer")
      ])
      // By the clock the answer plays after the filler, so half of it is heard at 3.5 s.
      yield* pass(3450)
      yield* call.push(server.speechStarted("U"))
      expect(call.sent("conversation.item.truncate")).toMatchObject([{ item_id: "answer", audio_end_ms: 500 }])
    })
  )

  const steps = [
    (call) => call.push(server.created("R"), server.audio("R", "A", 1000), waitCall("c1", 100)),
    () => pass(50),
    () => pass(50),
    (call) => call.push(server.done("R")),
    (call) => call.push(server.created("R2"), server.audio("R2", "B", 1000))
  ]
  for (let at = 1; at <= steps.length; at++) {
    it.effect(`reach the vendor and the log once with a barge-in after step ${at} of the call`, () =>
      Effect.gen(function* () {
        const call = yield* realtime({ tools: [wait] })
        const bargeIn = () => call.push(server.speechStarted("U"))
        for (const step of steps.toSpliced(at, 0, bargeIn)) yield* step(call)
        yield* pass(1000)
        expect(call.results()).toMatchObject([{ item: { call_id: "c1", output: "waited 100" } }])
        expect(types(yield* logged(call.session, "tool."))).toEqual([
          "tool.requested",
          "tool.started",
          "tool.completed",
          "tool.delivered"
        ])
      })
    )
  }

  it.effect("tell the model once of a tool that throws, and of one that outlives its deadline", () =>
    Effect.gen(function* () {
      const broken = Tool.make("broken", {
        description: "Throws",
        handler: () => {
          throw new Error("a private detail")
        }
      })
      const call = yield* realtime({ tools: [wait, broken], limits: { toolTimeout: "1 second" } })
      yield* call.push(server.created("R"), server.call("R", "c1", "broken"), waitCall("c2", 5000), server.done("R"))
      yield* pass(1000)
      yield* pass(5000)
      expect(call.results().map(({ item }) => [item.call_id, JSON.parse(item.output).code])).toEqual([
        ["c1", "defect"],
        ["c2", "timeout"]
      ])
      expect(call.peer.sent.join()).not.toContain("private")
    })
  )

  it.effect("that the vendor refuses are logged as undelivered", () =>
    Effect.gen(function* () {
      const call = yield* realtime({ tools: [wait] })
      yield* call.push(server.created("R"), waitCall("c1", 0), server.done("R"))
      yield* pass(1)
      yield* call.push(server.error("invalid_tool_call_id", call.results()[0].event_id))
      expect(yield* logged(call.session, "tool.deliver")).toMatchObject([
        { type: "tool.delivered" },
        { type: "tool.delivery_failed", source: "provider" }
      ])
    })
  )
})

describe("a tool call", () => {
  const argumentsDone = { type: "response.function_call_arguments.done", call_id: "c1", name: "wait", arguments: "{}" }

  it.effect("that three events announce is requested and answered once", () =>
    Effect.gen(function* () {
      const call = yield* realtime({ tools: [wait] })
      const output = [waitCall("c1", 0).item]
      yield* call.push(server.created("R"), argumentsDone, waitCall("c1", 0), server.done("R", { output }))
      yield* pass(1)
      expect(types(yield* logged(call.session, "tool.(requested|started)"))).toEqual(["tool.requested", "tool.started"])
      expect(call.results()).toHaveLength(1)
    })
  )

  it.effect("that only the finished response names is still run", () =>
    Effect.gen(function* () {
      const call = yield* realtime({ tools: [wait] })
      yield* call.push(server.created("R"), server.done("R", { output: [waitCall("c1", 0).item] }))
      yield* pass(1)
      expect(call.results()).toHaveLength(1)
    })
  )

  it.effect("that the vendor did not finish is never run", () =>
    Effect.gen(function* () {
      const call = yield* realtime({ tools: [wait] })
      const cutOff = server.call("R", "c1", "wait", '{"ms":1}', "incomplete")
      const done = server.done("R", { status: "cancelled", output: [cutOff.item] })
      yield* call.push(server.created("R"), argumentsDone, cutOff, done)
      yield* settle
      expect(yield* logged(call.session, "tool.")).toEqual([])
      expect((yield* logged(call.session, "provider.diagnostic"))[0].diagnostic.kind).toBe("unfinished_call")
    })
  )
})
