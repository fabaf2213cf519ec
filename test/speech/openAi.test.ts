import { inspect } from "node:util"
import { describe, expect, it } from "@effect/vitest"
import { Effect, Fiber, Latch, Layer, Logger, References, Stream, Tracer } from "effect"
import { OpenAiSpeech, OpenAiTranscription } from "effect-duplex/speech"
import { HttpClient } from "effect/http"
import { closedUrl } from "../node/loopback.ts"
import { apiKey, failure, httpServer, key, network, open, reply, seconds, settle } from "./engines.ts"
import { openAi } from "./frames.ts"

for (const [name, engine, use, succeed] of [
  [
    "OpenAiTranscription",
    OpenAiTranscription,
    ({ recognize }) => recognize(Stream.make(seconds(1))),
    (response) => reply(response, 200, openAi.transcript)
  ],
  [
    "OpenAiSpeech",
    OpenAiSpeech,
    ({ speak }) => speak("Hello."),
    (response) => reply(response, 200, seconds(0.01), "audio/pcm")
  ]
]) {
  /** An engine whose server answers the first request with `first`, and the others well. */
  const after = Effect.fnUntraced(function* (first, platform = network) {
    const server = yield* httpServer((response, count) => (count === 0 ? first : succeed)(response))
    return { ...server, work: use(yield* open(engine.layer({ url: server.url, apiKey }), platform)) }
  })

  describe(name, () => {
    for (const [status, body, reason, code, said] of [
      [401, { error: { message: `Bad key ${key}`, code: "invalid_api_key" } }, "Refused", "invalid_api_key", "Bad key"],
      [404, { detail: "No such model" }, "Refused", "http_404", "No such model"],
      [429, { error: { message: "Pay up", code: "insufficient_quota" } }, "Refused", "insufficient_quota", "Pay up"],
      [429, { error: { message: "Slow down" } }, "ConnectFailed", "http_429", "Slow down"],
      [503, `Bad gateway for ${key}`, "ConnectFailed", "http_503", "Bad gateway for <redacted>"]
    ]) {
      it.effect(`takes ${status} with ${code} as ${reason}, and works again`, () =>
        Effect.gen(function* () {
          const { work } = yield* after((response) => reply(response, status, body))
          expect(yield* failure(work)).toEqual({ reason, code, message: expect.stringContaining(`${status}: ${said}`) })
          expect(yield* Stream.runCollect(work)).toHaveLength(1)
        })
      )
    }

    it.effect("reads the status from a client that fails on a bad one", () =>
      Effect.gen(function* () {
        const strict = Layer.effect(HttpClient.HttpClient, Effect.map(HttpClient.HttpClient, HttpClient.filterStatusOk))
        const { work } = yield* after((response) => reply(response, 403, ""), Layer.provide(strict, network))
        expect(yield* failure(work)).toMatchObject({ reason: "Refused", code: "http_403" })
      })
    )

    it.effect("stops reading an error that has no end", () =>
      Effect.gen(function* () {
        const { request, work } = yield* after((response) => response.writeHead(500).write("x".repeat(5000)))
        expect((yield* failure(work)).message.length).toBeLessThanOrEqual(1000)
        yield* (yield* request).closed
      })
    )

    it.effect("takes a response that breaks off as Closed", () =>
      Effect.gen(function* () {
        const { work } = yield* after((response) => response.writeHead(200).write("{", () => response.destroy()))
        expect(yield* failure(work)).toMatchObject({ reason: "Closed", code: "connection_lost" })
      })
    )

    it.effect("says why a server cannot be reached, and keeps a key in its URL out of logs and spans", () =>
      Effect.gen(function* () {
        const url = `${(yield* closedUrl).replace("ws", "http")}v1?key=${key}`
        const seen = []
        const span = (options) => (seen.unshift(new Tracer.NativeSpan(options)), seen[0])
        const error = yield* failure(use(yield* open(engine.layer({ url }), network))).pipe(
          Effect.withTracer(Tracer.make({ span })),
          Effect.provide(Logger.layer([Logger.map(Logger.formatJson, (line) => seen.push(line))])),
          Effect.provideService(References.MinimumLogLevel, "All")
        )
        expect(error).toMatchObject({ reason: "ConnectFailed", message: expect.stringContaining("ECONNREFUSED") })
        expect(inspect(seen, { depth: 4 })).not.toContain(key)
      })
    )

    for (const [when, stall] of [
      ["before the headers", () => {}],
      ["during the body", (response) => response.writeHead(200).write("{")]
    ]) {
      it.effect(`aborts a request that is interrupted ${when}, and works again`, () =>
        Effect.gen(function* () {
          const answered = Latch.makeUnsafe(when === "before the headers")
          const noting = Effect.map(
            HttpClient.HttpClient,
            HttpClient.tap(() => answered.open)
          )
          const { request, work } = yield* after(
            stall,
            Layer.provide(Layer.effect(HttpClient.HttpClient, noting), network)
          )
          const working = yield* Effect.forkChild(Stream.runDrain(work))
          const { closed } = yield* request
          yield* Effect.andThen(answered.await, settle)
          yield* Fiber.interrupt(working)
          yield* closed
          expect(yield* Stream.runCollect(work)).toHaveLength(1)
        })
      )
    }
  })
}

describe("a transcript", () => {
  const transcribe = Effect.fnUntraced(function* (answer, audio = seconds(1)) {
    const { url } = yield* httpServer(answer)
    return yield* Stream.runCollect(
      (yield* open(OpenAiTranscription.layer({ url }), network)).recognize(Stream.make(audio))
    )
  })
  const saying = (body) => (response) => reply(response, 200, body)

  it.effect("is one line, with the tokens that it cost", () =>
    Effect.gen(function* () {
      const usage = { inputTokens: 14, outputTokens: 3, totalTokens: 17, inputAudioTokens: 10 }
      expect(yield* transcribe(saying(openAi.transcript))).toEqual([{ text: "Two seats.", usage }])
      expect(yield* transcribe(saying(openAi.timedTranscript))).toEqual([{ text: "Hello." }])
    })
  )

  it.effect("is empty for a server's marker of silence, and for a clip too short to send", () =>
    Effect.gen(function* () {
      expect(yield* transcribe(saying({ text: " [BLANK_AUDIO]\n" }))).toEqual([{ text: "" }])
      expect(yield* transcribe(saying(openAi.transcript), seconds(0.05))).toEqual([{ text: "" }])
    })
  )

  it.effect("that is not JSON fails, and the error quotes only a server's own error", () =>
    Effect.gen(function* () {
      expect((yield* failure(transcribe(saying("My PIN is 1234")))).message).toMatch(/no transcript in JSON$/)
      expect((yield* failure(transcribe(saying({ error: "No model" })))).message).toMatch(/: No model$/)
    })
  )

  it.effect("fails past 1 MiB", () =>
    Effect.gen(function* () {
      const endless = (response) => response.writeHead(200).write(`{"text":"${"x".repeat(1024 * 1024)}`)
      expect(yield* failure(transcribe(endless))).toMatchObject({ reason: "Closed", code: "response_too_large" })
    })
  )
})
