import { describe, expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { tone } from "effect-duplex/testkit"
import { grok, xai } from "../support/grok.ts"
import { logged, pass, silence, types } from "../support/harness.ts"
import { conversation, server } from "../support/realtime.ts"

const cuts = (call) =>
  Effect.map(logged(call.session, "audio.interrupted"), (events) =>
    events.map((event) => [event.streamId, event.heardThroughSample / 24])
  )
const requests = (call) => types(call.frames()).filter((type) => !/append|session|item/.test(type))
const errors = (call) => Effect.map(call.report, (report) => report.errors.map((error) => error.code))

describe("the caller's speech", () => {
  const talking = Effect.gen(function* () {
    const call = yield* grok()
    yield* call.push(server.speechStarted("U1"), server.created("R1"), server.speechStopped("U1"))
    yield* call.push(server.audio("R1", "A1", 2000))
    yield* pass(500)
    return call
  })

  for (const [when, before] of [
    ["after the cut reply has ended", [xai.done("R1")]],
    ["while that reply is active", []],
    ["after its own answer was created", [xai.done("R1"), server.created("R2")]]
  ]) {
    it.effect(`that is told ${when} cuts the reply, and not the answer`, () =>
      Effect.gen(function* () {
        const call = yield* talking
        yield* call.push(before, server.speechStarted("U2"))
        if (before.length < 2) yield* call.push(server.created("R2"))
        yield* call.push(server.speechStopped("U2"), server.audio("R2", "A2", 300), xai.done("R2"))
        expect(yield* cuts(call)).toEqual([["A1", 500]])
        expect([(yield* call.report).audio.outputMs, requests(call)]).toEqual([2300, []])
      })
    )
  }

  it.effect("that is told once its answer is playing leaves that alone, and later speech cuts it", () =>
    Effect.gen(function* () {
      const call = yield* talking
      yield* call.push(xai.done("R1"))
      yield* pass(5000)
      yield* call.push(server.created("R2"), server.audio("R2", "A2", 300))
      yield* call.push(server.speechStarted("U2"), server.speechStopped("U2"), server.audio("R2", "A2", 300))
      expect([yield* cuts(call), (yield* call.report).audio.outputMs]).toEqual([[], 2600])
      yield* pass(200)
      yield* call.push(server.speechStarted("U3"))
      expect(yield* cuts(call)).toEqual([["A2", 200]])
    })
  )

  it.effect("that resumes before its commit is one turn, though the first response never ends", () =>
    Effect.gen(function* () {
      const call = yield* grok()
      yield* call.push(server.speechStarted("U"), xai.draft("U", "One?"), xai.stopped("U"), server.created("R1"))
      yield* call.push(server.speechStarted("U"), xai.stopped("U"), server.created("R2"), server.committed("U"))
      yield* call.push(xai.heard("U", "One? Two?"), server.reply("R2", "A", 200, "Three.").slice(1))
      yield* pass(120_000)
      yield* call.session.requestTurn()
      expect(types(yield* logged(call.session, "speech")).join()).toMatch(/^(speech.started,speech.stopped,?){2}$/)
      expect(conversation(yield* call.report)).toEqual([
        ["user", "One? Two?"],
        ["assistant", "Three."]
      ])
      expect([yield* cuts(call), yield* errors(call), requests(call)]).toEqual([[], [], ["response.create"]])
    })
  )
})

it.effect("the vendor's pings do not keep a stuck response on the floor", () =>
  Effect.gen(function* () {
    const call = yield* grok({ limits: { answerTimeout: Infinity } })
    yield* call.push(server.created("R"))
    yield* call.session.sendText("Hello?")
    for (let ping = 0; ping < 6; ping++) yield* Effect.andThen(call.push(xai.ping), pass(10_000))
    expect([yield* errors(call), requests(call).at(-1)]).toEqual([["response_stalled"], "response.create"])
  })
)

describe("with manual turns", () => {
  const [commit, clear, create] = ["input_audio_buffer.commit", "input_audio_buffer.clear", "response.create"]
  const committing = Effect.fnUntraced(function* (turn) {
    const call = yield* grok({}, { turnDetection: { type: "manual" } })
    yield* call.session.sendAudio(tone(500))
    yield* call.session.requestTurn(turn)
    return call
  })
  const answered = Effect.gen(function* () {
    const call = yield* committing()
    yield* pass(1000)
    yield* call.push(server.speechStarted("U"), server.speechStopped("U"))
    yield* pass(1000)
    yield* call.push(server.reply("R", "A", 200))
    yield* pass(30_000)
    return call
  })

  it.effect("the reply that a commit starts is the one that was asked for", () =>
    Effect.gen(function* () {
      const call = yield* answered
      expect([requests(call), yield* errors(call), yield* cuts(call)]).toEqual([[commit], [], []])
    })
  )

  it.effect("a commit of silence gets no reply, so one is asked for", () =>
    Effect.gen(function* () {
      const call = yield* committing()
      yield* pass(1500)
      expect(requests(call)).toEqual([commit, clear, create])
    })
  )

  it.effect("a request with no new input follows a clear, or the vendor would drop it", () =>
    Effect.gen(function* () {
      const call = yield* answered
      yield* call.session.sendAudio(silence(60))
      yield* call.session.requestTurn()
      expect(requests(call)).toEqual([commit, clear, create])
    })
  )

  it.effect("speech that has not been committed is never cleared, and holds nothing up", () =>
    Effect.gen(function* () {
      const call = yield* answered
      yield* call.session.sendAudio(tone(500))
      yield* call.push(server.speechStarted("U2"))
      yield* call.session.appendContext({ kind: "say", text: "The parcel is here" })
      expect(requests(call)).toEqual([commit, create])
    })
  )

  it.effect("text that follows a commit gets a reply of its own", () =>
    Effect.gen(function* () {
      const call = yield* committing()
      yield* call.session.sendText("And this")
      yield* call.push(server.speechStopped("U"), server.reply("R", "A", 200))
      expect(requests(call)).toEqual([commit, create])
    })
  )

  it.effect("guidance replaces the reply that the commit starts", () =>
    Effect.gen(function* () {
      const call = yield* committing({ guidance: "Be brief" })
      yield* call.push(server.speechStopped("U"), server.reply("R", "A", 200))
      expect(requests(call)).toEqual([commit, "response.cancel", clear, create])
      expect(call.sent(create)[0].response.instructions).toContain("Be brief")
      expect((yield* call.report).audio.outputMs).toBe(0)
    })
  )
})
