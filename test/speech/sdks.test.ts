import { spawnSync } from "node:child_process"
import { createRequire } from "node:module"
import { connect } from "node:net"
import { DeepgramClient } from "@deepgram/sdk"
import { describe, expect, it } from "@effect/vitest"
import { Effect, Fiber, Queue, Stream } from "effect"
import { Wav } from "effect-duplex/audio"
import { Cartesia, Deepgram, OpenAiSpeech, OpenAiTranscription } from "effect-duplex/speech"
import { TestClock } from "effect/testing"
import { OpenAI } from "openai"
import { loopback } from "../node/loopback.ts"
import { apiKey, httpServer, key, network, open, reply, seconds } from "./engines.ts"
import { cartesia, deepgram, openAi } from "./frames.ts"

// Only the CommonJS build of this SDK finds `ws`, with which it sends its key in a header.
const { Cartesia: CartesiaSdk } = createRequire(import.meta.url)("@cartesia/cartesia-js")

const keywords = ["Dr. Lee", "Zürich"]

it("types the frames of these tests as the SDKs do", () => {
  const flags = "--ignoreConfig --noEmit --strict --skipLibCheck --module nodenext --types node".split(" ")
  const tsc = ["node_modules/typescript/bin/tsc", ...flags, "test/speech/frames.ts"]
  const { status, stderr, stdout } = spawnSync(process.execPath, tsc, { encoding: "utf8" })
  expect([stdout + stderr, status]).toEqual(["", 0])
})

const headOf = ({ headers, method, url }) => [method, url, headers.authorization, headers["content-type"].split(";")[0]]

const formOf = async ({ body, headers }) => {
  const form = await new Response(body, { headers: { "content-type": headers["content-type"] } }).formData()
  const { file, ...fields } = Object.fromEntries([...form.keys()].map((name) => [name, form.getAll(name)]))
  return { ...fields, file: [file[0].name, file[0].type, Buffer.from(await file[0].arrayBuffer()).toString("hex")] }
}

/** A WebSocket server on loopback that notes each handshake and frame. */
const socketServer = Effect.gen(function* () {
  const handshakes = []
  const frames = yield* Queue.unbounded()
  const { port, sockets } = yield* loopback(({ accept, request }) => {
    const { pathname, searchParams } = new URL(request.url, "ws://127.0.0.1")
    const { authorization, "cartesia-version": version } = request.headers
    searchParams.sort()
    handshakes.push({ pathname, query: [...searchParams], authorization, version })
    accept()
  })
  sockets.on("connection", (peer) =>
    peer.on("message", (data, binary) => Queue.offerUnsafe(frames, binary ? [...data] : JSON.parse(data)))
  )
  const take = (count) => Effect.replicateEffect(Queue.take(frames), count)
  return { host: `127.0.0.1:${port}`, handshakes, take }
})

describe("what is sent is what the official SDK sends", () => {
  for (const fields of [openAi.transcribe, openAi.whisper]) {
    it.effect(`for a transcription by ${fields.model}`, () =>
      Effect.gen(function* () {
        const { request, url } = yield* httpServer((response) => reply(response, 200, openAi.transcript))
        const data = seconds(0.1).map((_, at) => at)
        const wav = Wav.encode({ sampleRate: 16_000, channels: 1, data })
        const file = new File([wav], "speech.wav", { type: "audio/wav" })
        const sdk = new OpenAI({ apiKey: key, baseURL: url })
        yield* Effect.promise(() => sdk.audio.transcriptions.create({ ...fields, file }))
        const options = { url, apiKey, model: fields.model, language: "de", prompt: "A booking.", keywords }
        const { recognize } = yield* open(OpenAiTranscription.layer(options), network)
        yield* Stream.runDrain(recognize(Stream.make(data.subarray(0, 101), data.subarray(101))))

        const [theirs, ours] = [yield* request, yield* request]
        expect(headOf(ours)).toEqual(headOf(theirs))
        expect(yield* Effect.promise(() => formOf(ours))).toEqual(yield* Effect.promise(() => formOf(theirs)))
      })
    )
  }

  it.effect("for OpenAI's speech", () =>
    Effect.gen(function* () {
      const { request, url } = yield* httpServer((response) => reply(response, 200, seconds(0.1), "audio/pcm"))
      yield* Effect.promise(() => new OpenAI({ apiKey: key, baseURL: url }).audio.speech.create(openAi.speech))
      const { instructions, model, speed } = openAi.speech
      const options = { url, apiKey, model, voice: "voice_123", speed, instructions, sampleRate: 24_000 }
      yield* Stream.runDrain((yield* open(OpenAiSpeech.layer(options), network)).speak("Hello."))

      const [theirs, ours] = [yield* request, yield* request]
      expect([headOf(ours), JSON.parse(ours.body)]).toEqual([headOf(theirs), JSON.parse(theirs.body)])
    })
  )

  it.effect("for Deepgram", () =>
    Effect.gen(function* () {
      const { handshakes, host, take } = yield* socketServer
      const audio = seconds(0.1).map((_, at) => at)
      const client = new DeepgramClient({ apiKey: key, baseUrl: `ws://${host}` })
      const sdk = yield* Effect.acquireRelease(
        Effect.promise(() => client.listen.v1.connect({ ...deepgram.query, reconnectAttempts: 1 })),
        (socket) => Effect.sync(() => socket.close())
      )
      yield* Effect.promise(() => sdk.connect().waitForOpen())
      sdk.sendKeepAlive(deepgram.keepAlive)
      sdk.sendMedia(audio)
      sdk.sendFinalize(deepgram.finalize)
      sdk.sendCloseStream(deepgram.closeStream)
      const theirs = yield* take(4)

      const options = { url: `ws://${host}/v1/listen`, apiKey, language: "de", keywords }
      const { recognize } = yield* open(Deepgram.layer(options), network)
      yield* TestClock.adjust("4 seconds")
      yield* Effect.forkScoped(Stream.runDrain(recognize(Stream.make(audio))))
      const ours = yield* take(3)
      yield* TestClock.adjust("500 millis")
      expect([handshakes[1], ...ours, ...(yield* take(1))]).toEqual([handshakes[0], ...theirs])
    })
  )

  it.effect("for Cartesia", () =>
    Effect.gen(function* () {
      const { handshakes, host, take } = yield* socketServer
      const options = { url: `ws://${host}/tts/websocket`, apiKey, voice: "my-voice", language: "de", speed: 1.25 }
      const { speak } = yield* open(Cartesia.layer(options), network)
      const speaking = yield* Effect.forkScoped(Stream.runDrain(speak("Hallo.")))
      const [request] = yield* take(1)
      yield* Fiber.interrupt(speaking)
      const ours = [request, ...(yield* take(1))]

      // The SDK asks for TLS whatever its base URL says, and this server has none.
      const createConnection = ({ port }) => connect(port, "127.0.0.1")
      const sdk = yield* Effect.acquireRelease(
        Effect.promise(() =>
          new CartesiaSdk({ apiKey: key, baseURL: `http://${host}` }).tts.websocket({ createConnection })
        ),
        (socket) => Effect.sync(() => socket.close())
      )
      yield* Effect.promise(() => sdk.send(cartesia.request(request.context_id)))
      yield* Effect.promise(() => sdk.cancelContext(request.context_id))
      expect([handshakes[0], ...ours]).toEqual([handshakes[1], ...(yield* take(2))])
    })
  )
})
