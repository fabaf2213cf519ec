import { describe, expect, it } from "@effect/vitest"
import { Context, Effect, Fiber, Layer, Redacted, Stream } from "effect"
import { Tool, VoiceProvider } from "effect-duplex"
import { GeminiLive, OpenAiLive, OpenAiRealtime } from "effect-duplex/providers"
import { FakeSocket, tone } from "effect-duplex/testkit"
import { adapters, layerOf, onWire } from "../support/adapters.ts"
import { passInSteps as wait } from "../support/bridge.ts"
import { google } from "../support/gemini.ts"
import { call, logged, reasonOf, rig, settle, watch } from "../support/harness.ts"
import { duplexServer } from "../support/live.ts"
import { base64, server } from "../support/realtime.ts"
import { wires } from "../support/wires.ts"

const tools = [Tool.make("book", { description: "Books", handler: () => Effect.succeed("booked") })]
const refusalOf = (layer) => Effect.flip(Layer.build(Layer.provide(layer, FakeSocket.layer)))

/** The vendor's end of the newest connection, once that is ready. */
const nextPeer = Effect.fnUntraced(function* (made, wire) {
  yield* wait(500)
  const peer = yield* Context.get(made.services, FakeSocket).latest
  yield* Effect.addFinalizer(() => peer.close(1000))
  return yield* Effect.as(Effect.andThen(peer.push(adapters[wire].ready), settle), peer)
})

describe("typed settings", () => {
  const sent = {
    "openai-realtime": {
      session: {
        audio: {
          input: {
            noise_reduction: { type: "far_field" },
            transcription: { languages: ["de"], keywords: ["Spätzle"] }
          },
          output: { speed: 1.2, voice: "marin" }
        },
        tools: [{ name: "book" }, { type: "mcp" }],
        tool_choice: { type: "function", name: "book" },
        parallel_tool_calls: false,
        reasoning: { effort: "low" },
        max_output_tokens: 900,
        truncation: { type: "retention_ratio", retention_ratio: 0.8, token_limits: { post_instructions: 8000 } }
      }
    },
    "grok-voice": {
      session: {
        audio: { output: { speed: 1.2 } },
        reasoning: { effort: "none" },
        tools: [{ name: "book" }, { type: "web_search" }]
      }
    },
    "openai-live": {
      session: {
        safety_identifier: "user-7",
        delegation: {
          responses: {
            tool_choice: { name: "book" },
            parallel_tool_calls: false,
            max_output_tokens: 900,
            service_tier: "priority",
            text: { verbosity: "low" }
          }
        }
      }
    },
    "gemini-live": {
      setup: {
        generationConfig: {
          temperature: 0.4,
          topP: 0.9,
          maxOutputTokens: 900,
          speechConfig: { languageCode: "de-DE" }
        },
        inputAudioTranscription: { languageCodes: ["de-DE"], customVocabulary: ["Spätzle"] },
        contextWindowCompression: { triggerTokens: "20000", slidingWindow: { targetTokens: "8000" } },
        tools: [{ functionDeclarations: [{ name: "book" }] }, { googleSearch: {} }],
        proactivity: { proactiveAudio: true }
      }
    }
  }

  it.effect.each(wires)(
    "reach %s, from the layer or from one session, which other vendors' settings do not touch",
    (wire) =>
      Effect.gen(function* () {
        const byLayer = yield* onWire(wire, adapters[wire].settings, { tools })
        const providerSettings = Object.values(adapters).map(({ module, settings }) => module.settings(settings))
        const bySession = yield* onWire(wire, {}, { tools, providerSettings })
        expect(byLayer.frames()[0]).toMatchObject(sent[wire])
        expect(bySession.frames()[0]).toEqual(byLayer.frames()[0])
      })
  )

  it.effect("of a session add to the layer's, and are that session's alone", () =>
    Effect.gen(function* () {
      const providerSettings = [OpenAiLive.settings({ backend: { verbosity: "high" }, voice: undefined })]
      const made = yield* onWire("openai-live", { voice: "marin", backend: { model: "big" } }, { providerSettings })
      const other = yield* Effect.andThen(made.start(), nextPeer(made, "openai-live"))
      const [own, plain] = [made.frames()[0].session, JSON.parse(other.sent[0]).session]
      expect([own.audio.output.voice, own.delegation.responses]).toMatchObject([
        "marin",
        { model: "big", text: { verbosity: "high" } }
      ])
      expect(plain.delegation.responses.text).toBeUndefined()
    })
  )

  it.effect.each([
    ["openai-realtime", { temperature: 0.5 }, "temperature"],
    ["openai-realtime", { speed: 9 }, "speed"],
    ["openai-realtime", { speed: Number.NaN }, "speed"],
    ["openai-realtime", { transcription: { vocabulary: ["a"] } }, "transcription"],
    ["openai-realtime", { transcription: { language: "de", languages: ["de"] } }, "languages"],
    ["openai-realtime", { transcription: { model: "whisper-1", keywords: ["a"] } }, "transcription.keywords"],
    ["openai-realtime", { model: "gpt-realtime", reasoningEffort: "low" }, "reasoningEffort"],
    [
      "openai-realtime",
      { url: "ws://a.invalid/?model=gpt-realtime-mini", parallelToolCalls: true },
      "parallelToolCalls"
    ],
    ["openai-realtime", { hostedTools: [{ type: "mcp", authorization: "sk-secret-value" }] }, "require_approval"],
    ["openai-realtime", { apiKey: "sk-secret-value" }, "apiKey"],
    ["openai-realtime", { configure: {} }, "configure"],
    ["grok-voice", { reasoningEffort: "medium" }, "reasoningEffort"],
    ["grok-voice", { noiseReduction: "near_field" }, "noiseReduction"],
    ["grok-voice", { turnDetection: { type: "semantic" } }, "turnDetection"],
    ["openai-live", { speed: 1.1 }, "speed"],
    ["openai-live", { backend: { temperature: 1 } }, "backend.temperature"],
    ["openai-live", { pingTimeout: 0 }, "pingTimeout"],
    ["gemini-live", { thinkingLevel: "low" }, "thinkingLevel"],
    ["gemini-live", { thinkingBudget: 0 }, "thinkingBudget"],
    ["gemini-live", { toolChoice: "required" }, "toolChoice"],
    [
      "gemini-live",
      { url: undefined, apiKey: Redacted.make("sk-secret-value"), proactiveAudio: true },
      "proactiveAudio"
    ]
  ])("on %s, %j is refused by name as the layer is built", ([wire, options, name]) =>
    Effect.map(refusalOf(layerOf(wire, options)), ({ message, reason }) => {
      expect([reason._tag, message]).toEqual(["InvalidConfig", expect.stringContaining(name)])
      expect(message).not.toContain("secret")
    })
  )

  it.effect.each([{ thinkingLevel: "low" }, { model: "other" }])(
    "%j for a fallback is refused before a session starts",
    (given) =>
      Effect.gen(function* () {
        const both = VoiceProvider.layerFailover(layerOf("openai-realtime"), layerOf("gemini-live"))
        const { start, store } = yield* rig({ provider: Layer.provide(both, FakeSocket.layer) })
        const { message } = yield* Effect.flip(start({ providerSettings: [GeminiLive.settings(given)] }))
        expect([message, store.batches]).toEqual([expect.stringContaining(Object.keys(given)[0]), []])
      })
  )
})

describe("a function over the configuration", () => {
  const addToInstructions = (text) => (frame) => {
    if (frame.setup) frame.setup.systemInstruction.parts[0].text += text
    else frame.session.instructions += text
    return frame
  }

  it.effect.each(wires)("holds on %s across a reconnection and a handoff, the session's after the layer's", (wire) =>
    Effect.gen(function* () {
      const providerSettings = [adapters[wire].module.settings({ configure: addToInstructions(" B") })]
      const made = yield* onWire(
        wire,
        { configure: addToInstructions(" A") },
        { instructions: "First", providerSettings }
      )
      const second = yield* Effect.andThen(made.peer.close(1006), nextPeer(made, wire))
      const handing = yield* Effect.forkChild(made.session.handOff({ instructions: "Second" }))
      yield* Effect.andThen(
        settle,
        second.push(wire === "openai-live" ? duplexServer.closed("close_requested", 0) : "{}")
      )
      const last = yield* nextPeer(made, wire)
      yield* Fiber.join(handing)
      expect([made.peer.sent[0], second.sent[0], last.sent.join()]).toEqual(
        ["First A B", "First A B", "Second A B"].map((text) => expect.stringContaining(`"${text}"`))
      )
    })
  )

  it.effect("keeps its tools and instructions in a handoff and in guidance, and nothing else is sent again", () =>
    Effect.gen(function* () {
      const configure = ({ session, ...rest }) => ({
        ...rest,
        session: {
          ...session,
          instructions: `${session.instructions}!`,
          tools: [...session.tools, { type: "mcp" }],
          tracing: "auto"
        }
      })
      const made = yield* onWire("openai-realtime", { configure }, { instructions: "First" })
      yield* Effect.andThen(
        made.session.handOff({ instructions: "Second" }),
        made.session.requestTurn({ guidance: "Hi" })
      )
      const [, update, request] = made.frames()
      expect(update.session).toEqual({ type: "realtime", instructions: "Second!", tools: [{ type: "mcp" }] })
      expect(request.response.instructions).toMatch(/^Second!/)
    })
  )

  const key = "sk-secret-value"
  it.effect.each(
    wires.flatMap((wire) => [
      [
        wire,
        "threw: no <redacted>",
        () => {
          throw new Error(`no ${key}`)
        }
      ],
      [wire, "must return the frame", () => {}],
      [wire, "is not JSON", (frame) => ({ ...frame, big: 1n })]
    ])
  )("on %s fails the connection if it %s", ([wire, problem, configure]) =>
    Effect.gen(function* () {
      const provider = Layer.provide(layerOf(wire, { configure, apiKey: Redacted.make(key) }), FakeSocket.layer)
      expect(yield* Effect.flip((yield* rig({ provider })).start())).toMatchObject({
        reason: { _tag: "InvalidConfig" },
        code: "configure_failed",
        message: expect.stringContaining(problem)
      })
    })
  )

  it.effect("that throws at a handoff fails that, and the connection", () =>
    Effect.gen(function* () {
      const configure = (frame) => (frame.session.instructions === "" ? frame : JSON.parse("{"))
      const { session } = yield* onWire("openai-realtime", { configure })
      expect(yield* reasonOf(session.handOff({ instructions: "Second" }))).toBe("InvalidConfig")
      expect((yield* session.awaitEnd).error.code).toBe("configure_failed")
    })
  )
})

describe("a frame of one's own", () => {
  it.effect.each(wires)("goes to %s as it is, and only its type is logged", (wire) =>
    Effect.gen(function* () {
      const made = yield* onWire(wire)
      yield* made.session.sendFrame({ type: "mine", secret: "private words" })
      expect(made.frames().at(-1)).toEqual({ type: "mine", secret: "private words" })
      expect((yield* logged(made.session, "provider.diagnostic")).map(({ diagnostic }) => diagnostic)).toEqual([
        { kind: "frame_sent", frameType: "mine" }
      ])
      expect(yield* Effect.forEach(["text", [], { big: 1n }], (bad) => reasonOf(made.session.sendFrame(bad)))).toEqual(
        Array(3).fill("InvalidInput")
      )
    })
  )

  it.effect("is refused by a provider that has no frames", () =>
    Effect.map(
      Effect.flatMap(call(), ({ session }) => reasonOf(session.sendFrame({}))),
      (reason) => expect(reason).toBe("Unsupported")
    )
  )

  it.effect("can ask for text beside the conversation, which is billed and is not the agent's", () =>
    Effect.gen(function* () {
      const made = yield* onWire("openai-realtime")
      yield* made.session.sendFrame({
        type: "response.create",
        response: { conversation: "none", output_modalities: ["text"] }
      })
      yield* made.push(
        { type: "response.created", response: { id: "side", conversation_id: null } },
        { type: "response.output_text.done", response_id: "side", item_id: "i", text: "angry" },
        server.done("side", { usage: { input_tokens: 5, output_tokens: 1, total_tokens: 6 } })
      )
      expect(yield* logged(made.session, "response|transcript|usage")).toMatchObject([{ usage: { totalTokens: 6 } }])
    })
  )
})

describe("the vendor's events", () => {
  const key = "sk-secret-value"
  const sound = { "openai-live": duplexServer.speech, "gemini-live": google.audio(100) }

  it.effect.each(wires)("of %s can be read from the start, with no keys or audio", (wire) =>
    Effect.gen(function* () {
      const made = yield* onWire(wire, { apiKey: Redacted.make(key) }, { vendorEvents: true })
      const echo = {
        type: "rate_limits.updated",
        note: `for ${key}`,
        tools: [{ authorization: "other-secret", server_url: "https://mcp.invalid/secret" }],
        conversation: { id: "secret" },
        newHandle: "h-secret"
      }
      yield* made.push(sound[wire] ?? server.audio("r", "i", 100), echo)
      const { fiber, items } = yield* watch(made.session.vendorEvents)
      expect(items).toMatchObject([
        { sequence: 1, provider: wire, frame: adapters[wire].ready },
        {},
        { frame: { note: "for <redacted>" } }
      ])
      expect(JSON.stringify(items)).not.toMatch(
        new RegExp(`secret|${base64(tone(100)).slice(0, 60).replace(/\+/g, "\\+")}`)
      )
      yield* Effect.all([Effect.forkChild(made.session.close()), wait(5100), Fiber.join(fiber)])
    })
  )

  it.effect("are off unless asked for, and a reader that falls behind sees the gap", () =>
    Effect.gen(function* () {
      const off = yield* onWire("openai-realtime")
      expect(yield* reasonOf(Stream.runHead(off.session.vendorEvents))).toBe("InvalidInput")
      const made = yield* onWire("openai-realtime", {}, { vendorEvents: true })
      yield* made.push(Array(12).fill({ type: "ping", filler: "a".repeat(1_000_000) }))
      expect((yield* Stream.runHead(made.session.vendorEvents)).value.sequence).toBe(6)
    })
  )
})

describe("a key or headers from an Effect", () => {
  it.effect.each(wires)("are fetched for each connection to %s, and kept out of the log", (wire) =>
    Effect.gen(function* () {
      let count = 0
      const apiKey = Effect.sync(() => Redacted.make(`fresh-key-${++count}`))
      const made = yield* onWire(wire, { apiKey, headers: Effect.sync(() => ({ "x-count": `${count}` })) })
      const next = yield* Effect.andThen(made.peer.close(1011, "bad fresh-key-1"), nextPeer(made, wire))
      const shown = ({ request }) => [Redacted.value(request.apiKey ?? request.url), request.headers["x-count"]]
      expect([made.peer, next].map(shown)).toEqual(
        [1, 2].map((n) => [expect.stringContaining(`fresh-key-${n}`), `${n}`])
      )
      expect(JSON.stringify(yield* made.session.history())).not.toContain("fresh-key")
    })
  )

  it.effect("that fails is tried again, and what it says stays out of the log", () =>
    Effect.gen(function* () {
      let count = 0
      const apiKey = Effect.suspend(() =>
        ++count === 1 ? Effect.fail(new Error("secret")) : Effect.succeed(Redacted.make("k"))
      )
      const { session } = yield* onWire("openai-realtime", { apiKey })
      expect(yield* logged(session, "provider.error")).toMatchObject([
        { code: "credentials_failed", message: "The Effect for apiKey failed with Error" }
      ])
    })
  )

  it.effect("picks Gemini's endpoint by the key that it gives", () =>
    Effect.gen(function* () {
      const apiKey = Effect.succeed(Redacted.make("auth_tokens/abc"))
      const { peer } = yield* onWire("gemini-live", { url: undefined, apiKey })
      expect(Redacted.value(peer.request.url)).toMatch(/Constrained\?access_token=auth_tokens/)
    })
  )
})

it.effect("a forced call is not forced again on its result, nor after a handoff that takes the tool away", () =>
  Effect.gen(function* () {
    const made = yield* onWire(
      "openai-realtime",
      {},
      { tools, providerSettings: [OpenAiRealtime.settings({ toolChoice: { name: "book" } })] }
    )
    yield* made.push(server.created("r"), server.call("r", "c", "book"), server.done("r"))
    yield* Effect.andThen(settle, made.session.handOff({ tools: [] }))
    expect([made.sent("response.create")[0].response, made.frames().at(-1).session.tool_choice]).toEqual([
      { tool_choice: "auto" },
      "auto"
    ])
  })
)

it.effect("a forced call is not forced again when the answer to its result fails, or for something to say", () =>
  Effect.gen(function* () {
    const made = yield* onWire("openai-realtime", { toolChoice: "required" }, { tools })
    yield* made.push(server.created("r"), server.call("r", "c", "book"), server.done("r"))
    yield* Effect.all([settle, made.push(server.created("s"), server.done("s", { status: "failed" })), wait(1000)])
    yield* Effect.all([
      made.push(server.reply("t", "a", 100)),
      made.session.sendText("Again"),
      made.push(server.reply("u", "b", 100))
    ])
    yield* made.session.appendContext({ kind: "say", text: "Ready" })
    expect(made.sent("response.create").map(({ response }) => response?.tool_choice)).toEqual([
      "auto",
      "auto",
      undefined,
      "auto"
    ])
  })
)
