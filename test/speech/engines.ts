import { inspect } from "node:util"
import { expect } from "@effect/vitest"
import { ConfigProvider, Context, Effect, Layer, Queue, Redacted, Stream } from "effect"
import { SpeechToText, TextToSpeech } from "effect-duplex"
import { WsSocket } from "effect-duplex/node"
import { FakeSocket } from "effect-duplex/testkit"
import { FetchHttpClient } from "effect/http"
import { loopback, next } from "../node/loopback.ts"

export const key = "sk-not-a-real-key"
export const apiKey = Redacted.make(key)

/** Real HTTP and sockets. Only for engines whose URL is a loopback server's. */
export const network = Layer.merge(FetchHttpClient.layer, WsSocket.layer())

export const withEnv = (layer, env) => Layer.provide(layer, ConfigProvider.layer(ConfigProvider.fromUnknown(env)))

/** Builds and opens an engine. `peers` has the fake sockets, if `platform` is `FakeSocket.layer`. */
export const open = Effect.fnUntraced(function* (layer, platform, options = {}) {
  const context = yield* Layer.build(Layer.provideMerge(layer, Layer.fresh(platform)))
  const engine = Context.getOrUndefined(context, SpeechToText) ?? Context.get(context, TextToSpeech)
  const opened = yield* Effect.isEffect(engine.open) ? engine.open : engine.open(options)
  return { ...engine, ...opened, peers: Context.getOrUndefined(context, FakeSocket)?.peers }
})

/** Silence at 16 kHz. */
export const seconds = (length) => new Uint8Array(length * 32_000)

export const bytesOf = (clips) => clips.flatMap((clip) => [...clip.data])

/** Lets every fiber that can run do so. */
export const settle = Effect.promise(() => new Promise((resolve) => setImmediate(resolve))).pipe(
  Effect.replicateEffect(5)
)

/** The error of an effect or a stream, which never holds the key. */
export const failure = (work) =>
  Effect.map(Effect.flip(Stream.isStream(work) ? Stream.runDrain(work) : work), (error) => {
    expect(error._tag).toBe("ProviderError")
    expect(inspect(error, { depth: 10, showHidden: true }) + JSON.stringify(error)).not.toContain(key)
    return { reason: error.reason._tag, code: error.code, message: error.message }
  })

/** An HTTP server on loopback. `answer` gets each response with its number, and `requests` has what was asked. */
export const httpServer = Effect.fnUntraced(function* (answer) {
  const { http, port } = yield* loopback()
  const requests = yield* Queue.unbounded()
  let count = 0
  http.on("request", (request, response) => {
    const parts = []
    const closed = next(response, "close")
    request.on("data", (part) => parts.push(part))
    request.on("end", () => {
      const { headers, method, url } = request
      Queue.offerUnsafe(requests, { method, url, headers, body: Buffer.concat(parts), response, closed })
      answer(response, count++)
    })
  })
  return { url: `http://127.0.0.1:${port}/v1`, request: Queue.take(requests), count: () => count }
})

export const reply = (response, status, body, type = "application/json") =>
  response
    .writeHead(status, { "content-type": type })
    .end(body.constructor === Object ? JSON.stringify(body) : Buffer.from(body))
