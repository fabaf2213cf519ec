import { describe, expect, it } from "@effect/vitest"
import { Context, Effect, Fiber } from "effect"
import { Tool } from "effect-duplex"
import { FakeSocket, Simulator, tone } from "effect-duplex/testkit"
import { passInSteps as wait } from "../support/bridge.ts"
import { gemini, google } from "../support/gemini.ts"
import { logged, pass, rig, silence, types } from "../support/harness.ts"
import { duplexServer, live } from "../support/live.ts"
import { realtime, server } from "../support/realtime.ts"
import { wires } from "../support/wires.ts"

const tool = (name, handler) => Tool.make(name, { description: name, handler: () => handler })
const retries = ({ session }) =>
  Effect.map(logged(session, "turn.retried"), (events) => events.map(({ problem }) => problem))

describe.each(wires)("on %s", (wire) => {
  const simulated = Effect.fnUntraced(function* (steps) {
    const scenario = { turns: [{ steps }, { steps: [{ say: "Here.", durationMs: 300 }] }] }
    const { services, start } = yield* rig({ provider: Simulator.layerProvider({ wire, scenario }) })
    const session = yield* start()
    yield* Effect.addFinalizer(() => Effect.forkDetach(wait(5000)))
    const firstSoundMs = Effect.map(
      logged(session, "audio.output"),
      (all) => all.find(({ chunk }) => chunk.audible)?.sessionTimeMs
    )
    return { session, firstSoundMs, simulator: Context.get(services, Simulator) }
  })

  it.effect("a response that fails is answered a second later", () =>
    Effect.gen(function* () {
      const call = yield* simulated([{ fault: "failed_response" }])
      yield* Effect.andThen(call.session.sendText("Hello?"), wait(4000))
      expect([yield* retries(call), yield* call.simulator.refusals]).toEqual([["failed"], []])
      expect(yield* call.firstSoundMs).toBeLessThan(3500)
    })
  )

  it.effect("a caller who speaks into a dead line is heard by a new connection within 12 s", () =>
    Effect.gen(function* () {
      const { session, simulator } = yield* simulated([{ say: "Hello.", durationMs: 300 }])
      const send = (pcm, count) => Effect.replicateEffect(Effect.andThen(session.sendAudio(pcm), pass(100)), count)
      yield* Effect.all([
        session.requestTurn(),
        wait(2000),
        simulator.inject("stall"),
        send(tone(100), 10),
        send(silence(100), 130)
      ])
      const [ready] = (yield* logged(session, "provider.ready")).slice(1)
      const answer = (yield* logged(session, "audio.output")).findLast(({ chunk }) => chunk.audible)
      expect(ready.sessionTimeMs).toBeLessThan(3000 + 12_000)
      expect(answer.sessionTimeMs).toBeGreaterThan(ready.sessionTimeMs)
    })
  )
})

describe("on OpenAI Realtime", () => {
  it.effect("a stalled response is cancelled before it is asked for again, and its late end does no harm", () =>
    Effect.gen(function* () {
      const call = yield* realtime()
      yield* Effect.all([call.session.sendText("Hello?"), call.push(server.created("R1")), wait(10_000)])
      expect(types(call.frames()).slice(-2)).toEqual(["response.cancel", "response.create"])
      yield* call.push(
        server.created("R2"),
        server.done("R1", { status: "cancelled" }),
        server.audio("R2", "A", 100),
        server.done("R2")
      )
      yield* wait(9000)
      expect(yield* retries(call)).toEqual(["stalled"])
    })
  )

  it.effect("a response that streams a call's arguments for long is left alone", () =>
    Effect.gen(function* () {
      const call = yield* realtime()
      const piece = Effect.andThen(
        wait(1000),
        call.push({ type: "response.function_call_arguments.delta", delta: "a" })
      )
      yield* Effect.all([
        call.session.sendText("Write it"),
        call.push(server.created("R")),
        Effect.replicateEffect(piece, 25)
      ])
      expect(yield* retries(call)).toEqual([])
    })
  )

  it.effect("a request that waited behind the answer to speech is still owed after it", () =>
    Effect.gen(function* () {
      const call = yield* realtime()
      yield* Effect.andThen(
        call.push(server.speechStarted("U")),
        call.session.requestTurn({ guidance: "Read the terms" })
      )
      yield* Effect.andThen(call.push(server.speechStopped("U"), server.reply("R", "A", 100)), wait(10_200))
      expect(yield* logged(call.session, "turn.retried")).toMatchObject([{ cause: "request" }])
      expect(call.sent("response.create").at(-1).response.instructions).toContain("Read the terms")
    })
  )

  it.effect.each([
    ["the vendor", () => Effect.void, ["not_started"]],
    ["the host", (session) => session.interrupt, []]
  ])(
    "a response that %s cancels before its first word is owed again only if the host still wants it",
    ([, act, expected]) =>
      Effect.gen(function* () {
        const call = yield* realtime()
        yield* Effect.all([call.session.sendText("Hello?"), call.push(server.created("R")), act(call.session)])
        yield* Effect.andThen(call.push(server.done("R", { status: "cancelled" })), wait(10_000))
        expect(yield* retries(call)).toEqual(expected)
      })
  )

  it.effect("a model that is told to think hard gets a minute to begin", () =>
    Effect.gen(function* () {
      const call = yield* realtime({}, { reasoningEffort: "xhigh" })
      yield* Effect.all([call.session.sendText("Prove it"), call.push(server.created("R")), wait(55_000)])
      expect(yield* retries(call)).toEqual([])
      yield* wait(7000)
      expect(yield* retries(call)).toHaveLength(1)
    })
  )

  it.effect("a hosted call is left alone for a minute and then given up, and a new connection is told of it", () =>
    Effect.gen(function* () {
      const call = yield* realtime()
      const added = {
        type: "response.output_item.added",
        response_id: "R",
        item: { id: "m", type: "mcp_call", name: "book" }
      }
      yield* Effect.all([call.session.sendText("Book it"), call.push(server.created("R"), added), wait(30_000)])
      yield* Effect.andThen(call.push(server.done("R")), wait(29_000))
      expect([yield* retries(call), call.sent("response.create").length]).toEqual([[], 1])
      yield* Effect.all([wait(1000), call.peer.close(1006), wait(500)])
      const next = yield* Context.get(call.services, FakeSocket).latest
      yield* Effect.andThen(next.push(server.updated), wait(100))
      expect([call.sent("response.create").length, next.sent.join()]).toEqual([
        2,
        expect.stringMatching(/hosted tool book was started/)
      ])
    })
  )

  it.effect("a noise that is transcribed as nothing is owed nothing", () =>
    Effect.gen(function* () {
      const call = yield* realtime()
      yield* Effect.andThen(
        call.push(server.speechStarted("U"), server.speechStopped("U"), server.heard("U", " ")),
        wait(12_000)
      )
      expect(yield* retries(call)).toEqual([])
    })
  )
})

describe("on Gemini", () => {
  it.effect("a question that is transcribed and never answered is asked for", () =>
    Effect.gen(function* () {
      const call = yield* gemini()
      yield* Effect.andThen(call.push(google.heard("When do you close?")), wait(10_000))
      expect(JSON.stringify(call.frames().at(-1))).toContain("Speak to the caller now")
    })
  )

  it.effect("a turn in which the model chooses silence settles at once", () =>
    Effect.gen(function* () {
      const call = yield* gemini()
      yield* Effect.all([call.session.sendText("Thanks, bye"), call.push(google.done)])
      const hanging = yield* Effect.forkChild(call.session.hangUp())
      yield* wait(100)
      expect([(yield* Fiber.join(hanging)).value.reason, yield* retries(call)]).toEqual(["hung_up", []])
    })
  )

  it.effect.each([
    ["a request", (session) => session.requestTurn({ guidance: "Still looking" })],
    ["context", (session) => session.appendContext({ kind: "say", text: "Still looking" })]
  ])("filler from %s waits for an open call, which it would make the vendor withdraw", ([, fill]) =>
    Effect.gen(function* () {
      const call = yield* gemini({ tools: [tool("slow", Effect.sleep(15_000))] })
      yield* Effect.all([call.push(google.call("c", "slow")), fill(call.session), wait(15_100)])
      expect([call.frames().slice(1).flatMap(Object.keys), yield* retries(call)]).toEqual([["toolResponse"], []])
    })
  )

  it.effect("a request that was held during a reply survives a drop with its guidance", () =>
    Effect.gen(function* () {
      const call = yield* gemini()
      yield* Effect.andThen(call.push(google.heard("Hello")), call.session.requestTurn({ guidance: "Read the terms" }))
      yield* Effect.all([call.push(google.audio(2000), google.generated), call.peer.close(1006), wait(500)])
      const next = yield* Context.get(call.services, FakeSocket).latest
      yield* Effect.andThen(next.push(google.ready), wait(100))
      expect(next.sent.at(-1)).toContain("Read the terms")
    })
  )

  it.effect("a handoff does not resume the last agent's conversation, and keeps the tools that it does not name", () =>
    Effect.gen(function* () {
      const call = yield* gemini({
        tools: [tool("look", Effect.void), tool("refund", Effect.void)],
        activeTools: ["look"]
      })
      yield* call.push({ sessionResumptionUpdate: { newHandle: "old", resumable: true } })
      yield* Effect.andThen(Effect.forkChild(call.session.handOff({ instructions: "Office" })), wait(200))
      const { setup } = JSON.parse((yield* Context.get(call.services, FakeSocket).latest).sent[0])
      expect([setup.sessionResumption, setup.tools[0].functionDeclarations.map(({ name }) => name)]).toEqual([
        {},
        ["look"]
      ])
      expect(setup.systemInstruction.parts[0].text).toMatch(/^Office/)
    })
  )

  it.effect("a handoff waits for the caller's last words, and gives them to the new agent", () =>
    Effect.gen(function* () {
      const call = yield* gemini({ tools: [tool("transfer", Tool.handOff({ instructions: "Office" }))] })
      yield* Effect.all([call.push(google.heard("A refund"), google.call("c", "transfer")), wait(400)])
      yield* Effect.all([call.push(google.heard(" for the kettle")), wait(1200)])
      const next = yield* Context.get(call.services, FakeSocket).latest
      yield* Effect.all([next.push(google.ready), wait(100)])
      expect([next === call.peer, next.sent.join()]).toEqual([
        false,
        expect.stringContaining("A refund for the kettle")
      ])
    })
  )
})

describe("on OpenAI Live", () => {
  it.effect("a voice that says nothing while its backend works is asked once, and keeps its connection", () =>
    Effect.gen(function* () {
      const call = yield* live()
      yield* Effect.all([call.session.sendText("Hello?"), call.push(duplexServer.created("r")), wait(45_000)])
      expect(yield* logged(call.session, "turn.retried")).toMatchObject([{ sessionTimeMs: 10_000, step: "ask" }])
    })
  )

  it.effect.each([
    ["silence", silence(100)],
    ["the noise of a line", tone(100).map((byte, index) => (index % 2 === 0 ? byte : 0))]
  ])("audio that a stall made late catches up in the %s between words", ([, pause]) =>
    Effect.gen(function* () {
      const call = yield* live()
      const second = Effect.andThen(
        Effect.replicateEffect(Effect.andThen(call.session.sendAudio(pause), pass(100)), 10),
        call.push(duplexServer.silence)
      )
      const late = [...Array(5).fill(tone(100)), ...Array(15).fill(pause)]
      yield* Effect.all([second, wait(2000), Effect.forEach(late, call.session.sendAudio), second, second])
      const speech = call
        .sent("session.input_audio.append")
        .filter(({ audio }) => audio === Buffer.from(tone(100)).toString("base64"))
      expect(speech).toHaveLength(5)
      expect((yield* call.session.stats).heldAudioBytes / 48).toBeLessThanOrEqual(100)
    })
  )

  it.effect.each([
    [
      "words that the voice never speaks is asked for",
      [duplexServer.nested("response.output_text.delta", { delta: "Yes" })],
      ["not_started"]
    ],
    ["no words is not", [], []]
  ])("a backend's answer with %s", ([, output, expected]) =>
    Effect.gen(function* () {
      const call = yield* live()
      yield* Effect.all([
        call.session.sendText("Hello?"),
        call.push(duplexServer.created("r"), output, duplexServer.completed("r"))
      ])
      yield* wait(10_000)
      expect(yield* retries(call)).toEqual(expected)
    })
  )
})
