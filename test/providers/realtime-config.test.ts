import { describe, expect, it } from "@effect/vitest"
import { ConfigProvider, Effect, Layer, Redacted, Schema } from "effect"
import { Tool } from "effect-duplex"
import { OpenAiRealtime } from "effect-duplex/providers"
import { realtime, server, wired } from "../support/realtime.ts"

const fromConfig = (env, options, sessionOptions) =>
  wired(
    Layer.provide(OpenAiRealtime.layerConfig(options), ConfigProvider.layer(ConfigProvider.fromUnknown(env))),
    sessionOptions
  )
const configured = (call) => call.sent("session.update")[0].session
const urlOf = (call) => Redacted.value(call.peer.request.url)

describe("the configuration", () => {
  it.effect("needs only a key", () =>
    Effect.gen(function* () {
      const call = yield* fromConfig({ OPENAI_API_KEY: "sk-test-key\n" })
      const format = { type: "audio/pcm", rate: 24_000 }
      expect(urlOf(call)).toBe("wss://api.openai.com/v1/realtime?model=gpt-realtime-2.1")
      expect(Redacted.value(call.peer.request.apiKey)).toBe("sk-test-key")
      expect(configured(call)).toEqual({
        type: "realtime",
        instructions: "",
        output_modalities: ["audio"],
        tools: [],
        audio: {
          input: {
            format,
            transcription: { model: "gpt-transcribe" },
            turn_detection: {
              type: "server_vad",
              silence_duration_ms: 500,
              create_response: true,
              interrupt_response: true
            }
          },
          output: { format }
        }
      })
    })
  )

  it.effect("takes the session's voice over the layer's, and the layer's options over Config", () =>
    Effect.gen(function* () {
      const env = { OPENAI_API_KEY: "k", OPENAI_REALTIME_MODEL: "from-config", OPENAI_REALTIME_VOICE: "ash" }
      const calls = [
        yield* fromConfig(env),
        yield* fromConfig(env, { model: "from-layer", voice: "sage" }),
        yield* fromConfig(env, { model: undefined, voice: "sage" }, { voice: "marin" })
      ]
      expect(calls.map((call) => [urlOf(call).split("=")[1], configured(call).audio.output.voice])).toEqual([
        ["from-config", "ash"],
        ["from-layer", "sage"],
        ["from-config", "marin"]
      ])
    })
  )

  it.effect("reaches Azure with a URL and a header, and no bearer key", () =>
    Effect.gen(function* () {
      const url = "wss://example.invalid/openai/realtime?api-version=1&deployment=mine"
      const call = yield* fromConfig({}, { url, model: "other", headers: { "api-key": Redacted.make("azure-key") } })
      expect([urlOf(call), call.peer.request.apiKey]).toEqual([url, undefined])
      expect(Redacted.value(call.peer.request.headers["api-key"])).toBe("azure-key")
    })
  )

  for (const [options, input] of [
    [{ turnDetection: { type: "manual" } }, { turn_detection: null }],
    [
      { turnDetection: { type: "semantic", eagerness: "low" } },
      { turn_detection: { type: "semantic_vad", eagerness: "low" } }
    ],
    [
      { turnDetection: { type: "server", threshold: 0.7, silenceDurationMs: 900, createResponse: false } },
      { turn_detection: { threshold: 0.7, silence_duration_ms: 900, create_response: false } }
    ],
    [
      { transcription: { model: "whisper-1", language: "de" } },
      { transcription: { model: "whisper-1", language: "de" } }
    ]
  ]) {
    it.effect(`passes on ${JSON.stringify(options)}`, () =>
      Effect.map(realtime({}, options), (call) => expect(configured(call).audio.input).toMatchObject(input))
    )
  }

  it.effect("asks for no transcription if that is turned off", () =>
    Effect.map(realtime({}, { transcription: false }), (call) =>
      expect(configured(call).audio.input).not.toHaveProperty("transcription")
    )
  )

  it.effect("describes the tools, and asks for text alone when the session wants no audio", () =>
    Effect.gen(function* () {
      const parameters = Schema.Struct({ city: Schema.String })
      const tools = [Tool.make("weather", { description: "The weather", parameters, handler: Effect.succeed })]
      expect(configured(yield* realtime({ tools, outputModalities: ["text"] }))).toMatchObject({
        output_modalities: ["text"],
        tools: [{ type: "function", name: "weather", parameters: { type: "object", required: ["city"] } }]
      })
    })
  )

  for (const [options, message] of [
    [{}, "No API key: set OPENAI_API_KEY"],
    [{ url: "https://example.invalid/?key=secret" }, "The URL must start with ws:// or wss://"],
    [{ url: "ws://example.invalid", handshakeTimeout: 0 }, "handshakeTimeout must be a duration above zero"]
  ]) {
    it.effect(`is refused when the layer is built: ${message}`, () =>
      Effect.map(Effect.flip(fromConfig({}, options)), (error) =>
        expect(error).toMatchObject({ _tag: "ProviderError", reason: { _tag: "InvalidConfig" }, message })
      )
    )
  }
})

it.effect("no key reaches the log or an error, even when the vendor quotes it", () =>
  Effect.gen(function* () {
    const keys = ["bearer-secret-1", "query-secret-2", "header-secret-3"]
    const options = {
      apiKey: Redacted.make(keys[0]),
      url: `ws://vendor.invalid/?token=${keys[1]}`,
      headers: { "api-key": keys[2] }
    }
    const call = yield* realtime({}, options)
    const quoted = `Wrong: ${keys.join(" ")}`
    yield* call.push(server.error("bad", null, quoted), server.error("response_cancel_not_active", null, quoted))
    yield* call.peer.close(1008, quoted)
    const { error } = yield* call.session.awaitEnd
    const everything = JSON.stringify([error.message, yield* call.session.history()])
    expect(everything).not.toContain("secret")
    expect(everything.match(/Wrong: <redacted> <redacted> <redacted>/g)).toHaveLength(5)
  })
)
