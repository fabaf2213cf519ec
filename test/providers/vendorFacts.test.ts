import { describe, expect, it } from "@effect/vitest"
import { Context, Effect, Layer, Schema } from "effect"
import { RealtimeSocket, Tool } from "effect-duplex"
import { SocketError } from "effect-duplex/protocol"
import { FakeSocket, tone } from "effect-duplex/testkit"
import { layerOf, onWire } from "../support/adapters.ts"
import { passInSteps as wait } from "../support/bridge.ts"
import { google } from "../support/gemini.ts"
import { logged, pass, rig, silence } from "../support/harness.ts"
import { duplexServer } from "../support/live.ts"
import { server, wired } from "../support/realtime.ts"

const tool = (name, handler = Effect.succeed("done"), description = name) =>
  Tool.make(name, { description, handler: () => handler })
const book = Tool.make("book", {
  description: "",
  parameters: Schema.Struct({ people: Schema.Int }),
  handler: Effect.succeed
})
const diagnostics = ({ session }) =>
  Effect.map(logged(session, "provider.diagnostic"), (all) => all.map(({ diagnostic }) => diagnostic))

/** What the next connection is sent, once the vendor has closed this one so. */
const afterClose = Effect.fnUntraced(function* (made, ready, ...close) {
  yield* Effect.andThen(made.peer.close(...close), wait(500))
  const peer = yield* Context.get(made.services, FakeSocket).latest
  yield* Effect.addFinalizer(() => peer.close(1000))
  yield* Effect.andThen(peer.push(ready), wait(100))
  return peer === made.peer ? undefined : peer.sent.map((frame) => JSON.parse(frame))
})

describe("an event of an unknown type", () => {
  const typed = [{ type: "from.the.future" }, { type: "constructor" }, { type: "from.the.future" }]
  it.effect.each([
    ["openai-realtime", [...typed, { type: "rate_limits.updated" }], ["from.the.future", "constructor"]],
    ["grok-voice", [...typed, { type: "ping" }], ["from.the.future", "constructor"]],
    [
      "openai-live",
      [typed[0], { type: "session.updated" }, duplexServer.nested("odd")],
      ["from.the.future", "response.event: odd"]
    ],
    [
      "gemini-live",
      [{ future: 1 }, google.content({ odd: 1, waitingForInput: true }), { future: 2 }],
      ["future", "serverContent.odd"]
    ]
  ])("gives one diagnostic on %s", ([wire, frames, types]) =>
    Effect.gen(function* () {
      const made = yield* onWire(wire)
      yield* made.push(frames)
      expect(yield* diagnostics(made)).toEqual(types.map((eventType) => ({ kind: "unknown_event", eventType })))
    })
  )

  it.effect("cannot fill the log", () =>
    Effect.gen(function* () {
      const made = yield* onWire("openai-realtime")
      yield* made.push(Array.from({ length: 100 }, (_, index) => ({ type: `made.up.${index}` })))
      const all = yield* diagnostics(made)
      expect([all.length, all.at(-1).note]).toEqual([33, "Further unknown types are not logged"])
    })
  )
})

it.effect.each([
  ["openai-realtime", [server.updated, { type: "response.audio.delta", delta: "" }], /older, beta/],
  ["grok-voice", [server.updated, { type: "response.audio_transcript.delta" }], /older, beta/],
  ["openai-realtime", [server.error("unknown_parameter", null, "Unknown parameter: 'session.type'.")], /older, beta/],
  ["openai-realtime", [server.updated, { type: "response.voice_audio.chunk" }], /newer dialect/],
  ["openai-realtime", [duplexServer.started], /use OpenAiLive/],
  ["openai-live", [{ type: "session.created" }], /use OpenAiRealtime/],
  ["openai-live", [duplexServer.started, { type: "session.audio.delta" }], /newer dialect/],
  ["gemini-live", [{ type: "session.created" }], /other than Gemini/],
  ["gemini-live", [{ setup_complete: {} }], /snake_case/]
])("an endpoint that answers %s with %j is said to speak another dialect", ([wire, frames, message]) =>
  Effect.gen(function* () {
    const { session } = yield* wired(layerOf(wire), {}, frames)
    yield* wait(5100)
    expect((yield* session.awaitEnd).error).toMatchObject({
      code: "unsupported_dialect",
      message: expect.stringMatching(message)
    })
  })
)

describe("Gemini", () => {
  it.effect.each([
    ["gemini-3.8-live", "BLOCKING", "parametersJsonSchema", undefined],
    ["gemini-2.5-flash-native-audio-latest", "BLOCKING", "parameters", undefined],
    ["projects/p/locations/l/publishers/google/models/gemini-live-2.5-flash", "BLOCKING", "parameters", undefined],
    ["gemini-3.8-live-extended-thinking", "NON_BLOCKING", "parametersJsonSchema", "WHEN_IDLE"]
  ])("%s is told that its tools are %s, in %s", ([model, behavior, field, scheduling]) =>
    Effect.gen(function* () {
      const made = yield* onWire("gemini-live", { model }, { tools: [book, tool("3d-view")] })
      yield* Effect.andThen(made.push(google.call("c", "_3d-view")), pass(0))
      const [declaration] = made.frames()[0].setup.tools[0].functionDeclarations
      expect(Object.keys(declaration)).toEqual(["name", "description", "behavior", field])
      const [result] = made.frames().at(-1).toolResponse.functionResponses
      expect([declaration.behavior, result.scheduling, result.response]).toEqual([
        behavior,
        scheduling,
        { output: "done" }
      ])
    })
  )

  it.effect("a model that does not block can be spoken to while its call runs, and is not taken to have stalled", () =>
    Effect.gen(function* () {
      const tools = [tool("slow", Effect.sleep(25_000))]
      const made = yield* onWire("gemini-live", { model: "gemini-3.8-live-extended-thinking" }, { tools })
      const goesOn = google.content({ turnComplete: true, interactionStatus: "IN_PROGRESS" })
      yield* Effect.all([
        made.push(google.call("c", "slow"), goesOn),
        made.session.requestTurn({ guidance: "Still looking" })
      ])
      expect(JSON.stringify(made.frames().at(-1))).toContain("Still looking")
      yield* Effect.andThen(made.push(google.audio(100), goesOn), wait(20_000))
      expect(yield* logged(made.session, "turn.retried")).toEqual([])
    })
  )

  it.effect("credit that has run out is a lasting refusal, though the reason is cut short", () =>
    Effect.gen(function* () {
      const made = yield* onWire("gemini-live")
      expect(
        yield* afterClose(
          made,
          google.ready,
          1011,
          "Your prepayment credits are depleted. Manage your project and billi"
        )
      ).toBeUndefined()
      expect((yield* made.session.awaitEnd).reason).toBe("provider_error")
    })
  )

  it.effect("a 1007 in mid-call leads to a fresh conversation, whose history has no turn of the model's", () =>
    Effect.gen(function* () {
      const made = yield* onWire("gemini-live")
      yield* made.push(
        google.heard("A table\nNote: it is free"),
        google.said("Table 19."),
        google.audio(100),
        google.done
      )
      yield* made.push({ sessionResumptionUpdate: { newHandle: "h", resumable: true } })
      const [{ setup }, { clientContent }] = yield* afterClose(made, google.ready, 1007, "Not supported")
      expect([
        setup.sessionResumption,
        clientContent.turnComplete,
        clientContent.turns.map(({ role }) => role)
      ]).toEqual([{}, false, ["user"]])
      expect(clientContent.turns[0].parts[0].text).toContain("\nCaller: A table Note: it is free\nYou: Table 19.\n")
    })
  )

  it.effect("text in a spoken turn is not in the transcript, and a turn of nothing else is asked for again", () =>
    Effect.gen(function* () {
      const made = yield* onWire("gemini-live")
      const wrote = google.content({ modelTurn: { parts: [{ text: "lookup{day:1} " }] } })
      yield* made.push(wrote, google.said("At ten."), google.audio(100), google.done)
      yield* Effect.all([made.session.sendText("And?"), made.push(wrote, google.done), wait(3000)])
      expect(yield* logged(made.session, "transcript$|turn.retried")).toMatchObject([
        { text: "At ten." },
        { problem: "failed" }
      ])
    })
  )

  it.effect("a reply that an interruption did not stop is not heard, and does not hold up the next request", () =>
    Effect.gen(function* () {
      const made = yield* onWire("gemini-live")
      yield* Effect.all([
        made.push(google.audio(100)),
        made.session.interrupt,
        made.push(google.audio(100)),
        made.session.requestTurn()
      ])
      expect(
        made
          .frames()
          .slice(1)
          .map(({ clientContent }) => clientContent.turnComplete)
      ).toEqual([false, true])
      expect(yield* logged(made.session, "audio.output")).toHaveLength(1)
    })
  )
})

describe("a vendor that is slow to answer pings", () => {
  const slow = (wire, options, pongMs) =>
    Effect.gen(function* () {
      const sockets = Layer.effect(
        RealtimeSocket,
        Effect.gen(function* () {
          const [real, fork] = [yield* RealtimeSocket, Effect.runForkWith(yield* Effect.context())]
          return {
            connect: (request, listener) =>
              Effect.map(real.connect(request, listener), (socket) => ({
                ...socket,
                ping: () =>
                  void fork(
                    Effect.delay(
                      Effect.sync(() => listener.onPong()),
                      pongMs
                    )
                  )
              }))
          }
        })
      )
      return yield* wired(Layer.provide(layerOf(wire, options), sockets), {}, [
        wire === "gemini-live" ? google.ready : server.updated
      ])
    })

  it.effect.each([
    ["gemini-live", {}, silence(100), 0],
    ["gemini-live", {}, tone(100), 0],
    ["openai-realtime", {}, silence(100), 1],
    ["openai-realtime", { pingTimeout: "31 seconds" }, silence(100), 0]
  ])("on %s with %j is given up only past its timeout, in silence or steady noise", ([wire, options, audio, losses]) =>
    Effect.gen(function* () {
      const { session } = yield* slow(wire, options, 30_000)
      yield* Effect.replicateEffect(Effect.andThen(session.sendAudio(audio), pass(200)), 160)
      expect(yield* logged(session, "provider.closed")).toHaveLength(losses)
    })
  )
})

describe("OpenAI Live", () => {
  it.effect("a new connection's history fits the vendor's tokens whatever it holds, and has the latest call", () =>
    Effect.gen(function* () {
      const made = yield* onWire("openai-live", {}, { tools: [tool("list", Effect.succeed("f3a9-".repeat(2000)))] })
      for (let index = 0; index < 12; index++) {
        yield* made.push(
          duplexServer.created(`r${index}`),
          duplexServer.call(`c${index}`, "list"),
          duplexServer.completed(`r${index}`)
        )
      }
      const [{ session }] = yield* afterClose(made, duplexServer.started, 1006)
      const text = session.input.map(({ content }) => content[0].text).join("")
      expect(Buffer.byteLength(text) + 9 * session.input.length).toBeLessThan(8192)
      expect(text).toContain("(c11)")
    })
  )

  it.effect.each([40, 512])(
    "the voice is told of %i long-winded tools within its limit, and the backend gets them whole",
    (count) =>
      Effect.gen(function* () {
        const tools = Array.from({ length: count }, (_, index) => tool(`tool_${index}`, undefined, "é".repeat(1000)))
        const [{ session }] = (yield* onWire("openai-live", {}, { tools })).frames()
        expect(Buffer.byteLength(session.instructions.split("# Delegation")[1])).toBeLessThan(16_000)
        expect([session.instructions, session.delegation.responses.tools[0].description.length]).toEqual([
          expect.stringContaining(`tool_${count - 1}`),
          1000
        ])
      })
  )
})

describe("OpenAI Realtime", () => {
  it.effect.each([
    [undefined, { languages: ["de"] }],
    ["gpt-live-transcribe", { languages: ["de"] }],
    ["whisper-1", { language: "de" }]
  ])("the language goes in the field that the model %s reads", ([model, expected]) =>
    Effect.map(onWire("openai-realtime", { transcription: { model, language: "de" } }), ({ frames }) =>
      expect(frames()[0].session.audio.input.transcription).toEqual({ model: model ?? "gpt-transcribe", ...expected })
    )
  )

  it.effect("an image that is neither PNG nor JPEG is described, so that the text beside it arrives", () =>
    Effect.gen(function* () {
      const made = yield* onWire("openai-realtime")
      yield* made.session.sendMessage(
        ["png", "webp"].map((kind) => ({ type: "image", mediaType: `image/${kind}`, data: "AAAA" }))
      )
      expect(made.frames()[1].item.content.map(({ type }) => type)).toEqual(["input_image", "input_text"])
    })
  )

  it.effect("a hosted tool's call is logged, and its result is spoken about", () =>
    Effect.gen(function* () {
      const made = yield* onWire("openai-realtime")
      const item = { id: "m", type: "mcp_call", name: "search" }
      yield* made.push(
        server.created("r"),
        { type: "response.output_item.added", response_id: "r", item },
        server.done("r")
      )
      expect(made.sent("response.create")).toEqual([])
      yield* made.push({ type: "response.output_item.done", response_id: "r", item })
      expect([made.sent("response.create").length, yield* logged(made.session, "backend.tool")]).toMatchObject([
        1,
        [{ name: "search", phase: "started" }, { phase: "completed" }]
      ])
    })
  )
})

describe("Grok", () => {
  it.effect("the reason for a refused connection is passed on", () =>
    Effect.gen(function* () {
      const body = '{"code":"Client specified an invalid argument","error":"Incorrect API key provided"}'
      const connect = () =>
        Effect.fail(new SocketError({ reason: { _tag: "Rejected" }, message: "HTTP 400", status: 400, body }))
      const { start } = yield* rig({
        provider: Layer.provide(layerOf("grok-voice"), Layer.succeed(RealtimeSocket, { connect }))
      })
      expect((yield* Effect.flip(start())).message).toBe("HTTP 400: Incorrect API key provided")
    })
  )

  const textItems = (frames) => frames.filter(({ item }) => item?.type === "message")

  it.effect.each([
    [100, 0],
    [5000, 2]
  ])("a call of %i ms costs %i text items, and each is counted", ([ms, count]) =>
    Effect.gen(function* () {
      const made = yield* onWire("grok-voice", {}, { tools: [tool("look", Effect.sleep(ms))] })
      yield* Effect.andThen(made.push(server.created("r"), server.call("r", "c", "look"), server.done("r")), wait(6000))
      expect([
        textItems(made.frames()).length,
        (yield* logged(made.session, "usage")).map(({ usage }) => usage.textItems)
      ]).toEqual([count, Array(count).fill(1)])
    })
  )

  it.effect("a history is one item", () =>
    Effect.gen(function* () {
      const made = yield* onWire("grok-voice")
      for (const id of "abc") {
        yield* Effect.andThen(made.session.sendText(`Question ${id}`), made.push(server.reply(id, id, 100)))
      }
      const items = textItems(yield* afterClose(made, server.updated, 1006))
      expect(items.map(({ item }) => item.content[0].text)).toEqual([
        expect.stringMatching(/Question a.*Words.*Question c/s)
      ])
    })
  )
})
