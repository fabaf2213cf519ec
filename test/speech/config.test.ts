import { describe, expect, it } from "@effect/vitest"
import { Effect, Layer, Redacted, Stream } from "effect"
import { Cartesia, Deepgram, OpenAiSpeech, OpenAiTranscription } from "effect-duplex/speech"
import { FakeSocket } from "effect-duplex/testkit"
import { HttpClient, HttpClientResponse } from "effect/http"
import { apiKey, failure, key, open, seconds, settle, withEnv } from "./engines.ts"

/** A client that notes its requests, and reaches no network. */
const fakeHttp = (requests = []) =>
  Layer.succeed(
    HttpClient.HttpClient,
    HttpClient.make((request) => {
      requests.push(request)
      return Effect.succeed(HttpClientResponse.fromWeb(request, new Response(null, { status: 503 })))
    })
  )

const firstRequest = Effect.fnUntraced(function* (layer, session) {
  const requests = []
  const engine = yield* open(layer, fakeHttp(requests), session)
  yield* Effect.ignore(Stream.runDrain(engine.speak?.("Hello.") ?? engine.recognize(Stream.make(seconds(1)))))
  const [{ body, headers, url }] = requests
  const fields = body.formData ? Object.fromEntries(body.formData) : yield* Effect.promise(() => jsonOf(body))
  expect(fields.model).toBe(engine.model)
  return { ...fields, url, auth: headers.authorization, billed: engine.billed }
})
const jsonOf = (body) => new Response(body.body).json()

for (const [name, engine, prefix, path, atOpenAi, elsewhere] of [
  [
    "OpenAiTranscription",
    OpenAiTranscription,
    "OPENAI_TRANSCRIPTION",
    "/audio/transcriptions",
    { model: "gpt-transcribe" },
    { model: "whisper-1" }
  ],
  [
    "OpenAiSpeech",
    OpenAiSpeech,
    "OPENAI_SPEECH",
    "/audio/speech",
    { model: "gpt-4o-mini-tts", voice: "alloy", response_format: "pcm" },
    { model: "tts-1", voice: "alloy", response_format: "wav" }
  ]
]) {
  const sent = (env, options) => firstRequest(withEnv(engine.layerConfig(options), env))
  const url = "http://speech.invalid/v1"

  describe(name, () => {
    it.effect("needs only OPENAI_API_KEY", () =>
      Effect.gen(function* () {
        const expected = { ...atOpenAi, url: `https://api.openai.com/v1${path}`, auth: `Bearer ${key}`, billed: true }
        expect(yield* sent({ OPENAI_API_KEY: `${key}\n` })).toMatchObject(expected)
      })
    )

    it.effect("needs no key for another server, whose URL may end in a slash or in the endpoint", () =>
      Effect.gen(function* () {
        for (const given of [url, `${url}/`, url + path]) {
          const expected = { ...elsewhere, url: url + path, auth: undefined, billed: false }
          expect(yield* sent({ [`${prefix}_URL`]: given })).toMatchObject(expected)
        }
      })
    )

    it.effect("sends OPENAI_API_KEY only to OpenAI, and only over TLS", () =>
      Effect.gen(function* () {
        for (const [given, auth] of [
          [url, undefined],
          ["https://api.openai.com.invalid/v1", undefined],
          ["http://api.openai.com/v1", undefined],
          ["https://eu.api.openai.com/v1", `Bearer ${key}`]
        ]) {
          expect((yield* sent({ OPENAI_API_KEY: key, [`${prefix}_URL`]: given })).auth).toBe(auth)
          expect((yield* sent({ OPENAI_API_KEY: key }, { url: given })).auth).toBe(auth)
        }
      })
    )

    it.effect("takes its own key and model from Config, and options over both", () =>
      Effect.gen(function* () {
        const env = { OPENAI_API_KEY: key, [`${prefix}_API_KEY`]: "own", [`${prefix}_MODEL`]: "small" }
        expect(yield* sent(env)).toMatchObject({ auth: "Bearer own", model: "small" })
        expect(yield* sent(env, { url })).toMatchObject({ auth: "Bearer own", billed: true })
        const options = { url, apiKey: Redacted.make("given"), model: "large" }
        expect(yield* sent(env, options)).toMatchObject({ auth: "Bearer given", model: "large" })
      })
    )
  })
}

it.effect("OpenAiSpeech takes the session's voice over the one in Config", () =>
  Effect.gen(function* () {
    const layer = withEnv(OpenAiSpeech.layerConfig(), { OPENAI_API_KEY: key, OPENAI_SPEECH_VOICE: "ash" })
    expect((yield* firstRequest(layer)).voice).toBe("ash")
    expect((yield* firstRequest(Layer.fresh(layer), { voice: "sage" })).voice).toBe("sage")
  })
)

describe("Deepgram", () => {
  const handshake = Effect.fnUntraced(function* (env, options) {
    const { model, peers } = yield* open(withEnv(Deepgram.layerConfig(options), env), FakeSocket.layer)
    const { headers, url } = peers[0].request
    const { host, searchParams: query } = new URL(Redacted.value(url))
    expect(query.getAll("model")).toEqual([model])
    return { host, model, query, auth: headers.Authorization && Redacted.value(headers.Authorization) }
  })

  it.effect("needs only a key", () =>
    Effect.gen(function* () {
      const expected = { host: "api.deepgram.com", model: "nova-3", auth: `Token ${key}` }
      expect(yield* handshake({ DEEPGRAM_API_KEY: key })).toMatchObject(expected)
    })
  )

  it.effect("needs no key at another URL, and keeps its query except for the audio format", () =>
    Effect.gen(function* () {
      const env = { DEEPGRAM_URL: "ws://speech.invalid/?smart_format=false&sample_rate=8000", DEEPGRAM_MODEL: "nova-2" }
      const { query, ...rest } = yield* handshake(env, { keywords: ["Lee"] })
      expect(rest).toEqual({ host: "speech.invalid", model: "nova-2", auth: undefined })
      const expected = { smart_format: "false", sample_rate: "16000", keywords: "Lee" }
      expect(Object.fromEntries(query)).toMatchObject(expected)
    })
  )
})

describe("Cartesia", () => {
  const sent = Effect.fnUntraced(function* (env, session) {
    const { peers, speak } = yield* open(withEnv(Cartesia.layerConfig(), env), FakeSocket.layer, session)
    yield* Effect.forkScoped(Stream.runDrain(speak("Hello.")))
    yield* settle
    const { request, sent: frames } = peers[0]
    const { model_id, voice } = JSON.parse(frames[0])
    return [Redacted.value(request.url), request.apiKey && Redacted.value(request.apiKey), model_id, voice]
  })

  it.effect("needs only a key", () =>
    Effect.gen(function* () {
      const expected = ["wss://api.cartesia.ai/tts/websocket", key, "sonic-3.5", "e07c00bc-4134-4eae-9ea4-1a55fb45746b"]
      expect(yield* sent({ CARTESIA_API_KEY: key })).toEqual(expected)
    })
  )

  it.effect("needs no key at another URL, and takes the session's voice over the one in Config", () =>
    Effect.gen(function* () {
      const env = { CARTESIA_URL: "ws://speech.invalid/", CARTESIA_MODEL: "sonic-3", CARTESIA_VOICE: "ann" }
      expect(yield* sent(env)).toEqual(["ws://speech.invalid/", undefined, "sonic-3", "ann"])
      expect((yield* sent(env, { voice: "bob" }))[3]).toBe("bob")
    })
  )
})

describe("a bad configuration fails when the layer is built", () => {
  for (const [layer, message] of [
    [OpenAiTranscription.layerConfig(), "No API key: set OPENAI_API_KEY"],
    [OpenAiSpeech.layerConfig({ url: "https://api.openai.com/v1" }), "No API key: set OPENAI_API_KEY"],
    [Deepgram.layerConfig(), "No API key: set DEEPGRAM_API_KEY"],
    [Cartesia.layerConfig(), "No API key: set CARTESIA_API_KEY"],
    [OpenAiSpeech.layerConfig({ url: `ws://speech.invalid/${key}` }), "must start with http:// or https://"],
    [Deepgram.layer({ url: `https://speech.invalid/${key}` }), "must start with ws:// or wss://"],
    [OpenAiSpeech.layer({ url: `http://me:${key}@speech.invalid` }), "may not hold a user or a password"],
    [OpenAiSpeech.layer({ apiKey: Redacted.make(`${key}\nx`) }), "holds characters that it may not"],
    [OpenAiSpeech.layer({ apiKey, speed: 5 }), "speed must be from 0.25 to 4"],
    [OpenAiSpeech.layer({ apiKey, sampleRate: 24 }), "sampleRate must be"],
    [Cartesia.layer({ apiKey, speed: Number.NaN }), "speed must be from 0.6 to 1.5"]
  ]) {
    it.effect(message, () =>
      Effect.gen(function* () {
        const built = Layer.build(Layer.provide(withEnv(layer, {}), [fakeHttp(), FakeSocket.layer]))
        expect(yield* failure(built)).toMatchObject({
          reason: "InvalidConfig",
          message: expect.stringContaining(message)
        })
      })
    )
  }
})
