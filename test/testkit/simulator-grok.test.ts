import { describe, expect, it } from "@effect/vitest"
import { Context, Effect, Layer } from "effect"
import { Task, Tool } from "effect-duplex"
import { Fold, Report } from "effect-duplex/history"
import { Simulator, tone } from "effect-duplex/testkit"
import { logged, pass, rig, silence } from "../support/harness.ts"
import { base64, conversation } from "../support/realtime.ts"

const wire = "grok-voice"
const speech = Buffer.concat([tone(500), silence(600)])
const wait = (ms) => Effect.replicateEffect(pass(100), ms / 100)

const simulated = Effect.fnUntraced(function* (options, sessionOptions) {
  const { services, start } = yield* rig({ provider: Simulator.layerProvider({ wire, ...options }) })
  const session = yield* start(sessionOptions)
  const report = Effect.map(session.history(), (events) => Fold.over(Report.make, events))
  const problems = Effect.map(logged(session, "provider.(diagnostic|error)"), (events) =>
    events.map((event) => event.code ?? event.diagnostic.kind)
  )
  return { session, report, problems, simulator: Context.get(services, Simulator) }
})

describe("a call with the Grok simulator", () => {
  it.effect("has a tool, a task, context and a barge-in, and nothing goes wrong but the truncation", () =>
    Effect.gen(function* () {
      const turns = [
        {
          on: "caller",
          heard: "Find my parcel, please.",
          steps: [{ say: "Sure." }, { waitMs: 300 }, { call: "find" }]
        },
        { on: "tool_result", steps: [{ say: "It is a long story.", durationMs: 20_000 }] },
        { on: "caller", heard: "Keep it short.", steps: [{ say: "Sorry." }] },
        { on: "request", steps: [{ say: "Friday." }] }
      ]
      const handler = () => Task.start(Effect.as(Effect.sleep(4000), "Friday"))
      const call = yield* simulated(
        { scenario: { turns } },
        { tools: [Tool.make("find", { description: "Finds", handler })] }
      )
      yield* call.session.appendContext({ kind: "background", text: "The caller is Kim" })
      for (const ms of [2000, 5000]) yield* Effect.andThen(call.session.sendAudio(speech), wait(ms))
      const report = yield* call.report
      expect(conversation(report)).toEqual([
        ["user", "Find my parcel, please."],
        ["assistant", "Sure."],
        ["tool", "find"],
        ["assistant", expect.stringMatching(/^It is/)],
        ["user", "Keep it short."],
        ["assistant", "Sorry."],
        ["assistant", "Friday."]
      ])
      expect(report.messages.flatMap((message, at) => (message.interrupted ? at : []))).toEqual([3])
      expect(report.usage).toMatchObject([{ seconds: Math.ceil(1 + report.audio.outputMs / 1000) }])
      const deliveries = yield* logged(call.session, "context.delivery")
      const told = (yield* logged(call.session, "context.appended")).filter(({ text }) => !text.includes("tool.status"))
      expect(deliveries).toMatchObject(told.map(({ contextId }) => ({ contextId, status: "acknowledged" })))
      expect([yield* call.problems, yield* call.simulator.refusals]).toEqual([["harmless_refusal"], []])
    })
  )

  it.effect("gives one reply for each manual turn: after speech, nothing, silence, and speech with guidance", () =>
    Effect.gen(function* () {
      const turns = ["One", "Two", "Three", "Four", "Five"].map((say) => ({ steps: [{ say }] }))
      const call = yield* simulated({ turnDetection: { type: "manual" }, scenario: { turns } })
      for (const [audio, turn] of [[speech], [], [silence(500)], [speech, { guidance: "Be brief" }]]) {
        if (audio) yield* call.session.sendAudio(audio)
        yield* call.session.requestTurn(turn)
        yield* wait(3000)
      }
      yield* pass(20_000)
      const said = conversation(yield* call.report).map(([role, text]) => (role === "user" ? role : text))
      expect(said).toEqual(["user", "One", "Two", "Three", "user", "Four"])
      expect([yield* call.problems, yield* call.simulator.refusals]).toEqual([[], []])
    })
  )

  for (const [fault, problems] of [
    ["junk", ["malformed_frame", "malformed_frame", "malformed_frame", "unknown_event"]],
    ["failed_response", ["simulated_failure"]]
  ]) {
    it.effect(`goes on after the fault ${fault}`, () =>
      Effect.gen(function* () {
        const call = yield* simulated({ scenario: { turns: [{ steps: [{ fault }] }] } })
        yield* Effect.forEach(["One", "Two"], (text) => Effect.andThen(call.session.sendText(text), wait(2000)))
        expect([yield* call.problems, (yield* call.report).messages.at(-1).role]).toEqual([problems, "assistant"])
      })
    )
  }

  for (const [fault, told] of Object.entries({ drop: "was lost", close: "code 1000", stall: "answered no ping" })) {
    it.effect(`loses its connection to the fault ${fault}`, () =>
      Effect.gen(function* () {
        const { session, simulator } = yield* simulated()
        yield* Effect.andThen(simulator.inject(fault), pass(20_000))
        expect((yield* logged(session, "provider.closed"))[0].reason).toContain(told)
      })
    )
  }

  it.effect("is never ready if the configuration is refused", () =>
    Effect.gen(function* () {
      const call = simulated({ scenario: { turns: [], refuseConfiguration: true } })
      const error = yield* Effect.flip(Effect.flatMap(call, ({ session }) => session.ready))
      expect(error).toMatchObject({ reason: { _tag: "Refused" }, code: "invalid_value" })
    })
  )
})

describe("the Grok simulator, as the vendor does,", () => {
  const connect = Effect.fnUntraced(function* (session) {
    const simulator = Context.get(yield* Layer.build(Simulator.layer({ wire })), Simulator)
    const frames = []
    const receive = yield* simulator.accept({ send: (frame) => frames.push(JSON.parse(frame)) })
    /** Gives what has come since the last call. */
    const send = (type, fields) => (receive(JSON.stringify({ type, ...fields })), frames.splice(0))
    const greeting = send("session.update", { session })
    return { frames, greeting, send, speak: () => send("input_audio_buffer.append", { audio: base64(speech) }) }
  })
  const names = (frames) => frames.map((frame) => frame.type.split(".").at(-1)).join(" ")

  it.effect("greets, pings every 10 s, and ends no turn unless it is asked to", () =>
    Effect.gen(function* () {
      const { frames, greeting, speak } = yield* connect({})
      expect(names(greeting)).toBe("created created ping updated")
      expect(greeting[0].session.turn_detection).toEqual({ type: null })
      expect(names(speak())).toBe("speech_started added")
      yield* pass(10_000)
      expect(frames).toMatchObject([{ type: "ping", timestamp: 10_000 }])
    })
  )

  it.effect(
    "ends a cut reply before it tells of the speech, revises the transcript, and answers before the commit",
    () =>
      Effect.gen(function* () {
        const audio = { input: { transcription: { model: "any" } } }
        const { frames, speak } = yield* connect({ turn_detection: { type: "server_vad" }, audio })
        speak()
        yield* pass(300)
        frames.length = 0
        const told = speak()
        expect(names(told)).toBe(
          "done speech_started added updated completed updated completed created speech_stopped committed completed"
        )
        expect(told[0]).toMatchObject({
          response: { status: "completed", status_details: "unimplemented", output: [] },
          usage: { input_token_details: { audio_tokens: 5 }, billable_audio_seconds: 2 }
        })
        expect(told.flatMap((frame) => frame.status ?? [])).toEqual(["in_progress", "in_progress", "completed"])
      })
  )

  it.effect("answers a commit, drops a request after that, and lets a request replace an active response", () =>
    Effect.gen(function* () {
      const { frames, send, speak } = yield* connect({ turn_detection: null })
      speak()
      expect(names(send("input_audio_buffer.commit"))).toBe("speech_stopped committed created")
      yield* pass(5000)
      frames.length = 0
      expect(send("response.create")).toEqual([])
      send("input_audio_buffer.clear")
      expect(names(send("response.create"))).toBe("created")
      expect(send("response.create").map((frame) => frame.response.status)).toEqual(["cancelled", "in_progress"])
    })
  )
})

for (const [each, inputText] of Object.entries({ "openai-realtime": 10 + 20, "grok-voice": 10 + 10 })) {
  it.effect(`the ${each} simulator counts typed text as input`, () =>
    Effect.gen(function* () {
      const call = yield* simulated({ wire: each })
      yield* Effect.replicateEffect(Effect.andThen(call.session.sendText("x".repeat(40)), pass(5000)), 2)
      expect((yield* call.report).usage).toMatchObject([{ tokens: { inputText, inputAudio: 0 } }])
    })
  )
}
