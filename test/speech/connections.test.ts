import { describe, expect, it } from "@effect/vitest"
import { Effect, Fiber, Stream } from "effect"
import { Cartesia, Deepgram } from "effect-duplex/speech"
import { FakeSocket } from "effect-duplex/testkit"
import { TestClock } from "effect/testing"
import { closedUrl, loopback, next, slowServer } from "../node/loopback.ts"
import { apiKey, failure, key, network, open, seconds } from "./engines.ts"
import { cartesia, deepgram } from "./frames.ts"

for (const [name, engine, use, answer] of [
  [
    "Deepgram",
    Deepgram,
    ({ recognize }) => recognize(Stream.make(seconds(1))),
    () => [deepgram.results("Hello.", 0, 1, "finalize")]
  ],
  [
    "Cartesia",
    Cartesia,
    ({ speak }) => speak("Hello."),
    ({ context_id }) => [cartesia.chunk(context_id, [1, 2]), cartesia.done(context_id)]
  ]
]) {
  const connect = (url) => open(engine.layer({ url, apiKey }), network)

  /** An engine whose first socket has closed. The server gives the next handshake to `second`, and then works. */
  const reconnecting = Effect.fnUntraced(function* (second) {
    let count = 0
    const { http, sockets, url } = yield* loopback((upgrade) => (++count === 2 ? second(upgrade) : upgrade.accept()))
    sockets.on("connection", (peer) =>
      peer.on("message", (data, binary) => {
        if (count === 1) peer.terminate()
        else if (!binary) for (const frame of answer(JSON.parse(data))) peer.send(JSON.stringify(frame))
      })
    )
    const work = use(yield* connect(url))
    expect(yield* failure(work)).toMatchObject({ reason: "Closed", code: "close_1006" })
    return { http, work }
  })

  describe(name, () => {
    for (const [status, reason] of [
      [401, "Refused"],
      [429, "ConnectFailed"],
      [503, "ConnectFailed"]
    ]) {
      it.effect(`takes a handshake's ${status} as ${reason}`, () =>
        Effect.gen(function* () {
          const body = JSON.stringify({ err_code: "NO", err_msg: `Not ${key}` })
          const { url } = yield* loopback(({ refuse }) => refuse(status, body))
          const message = expect.stringContaining(`HTTP ${status}: Not <redacted>`)
          expect(yield* failure(connect(url))).toEqual({ reason, code: "NO", message })
        })
      )
    }

    it.effect("keeps a key in the URL's path out of an error", () =>
      Effect.gen(function* () {
        const { url } = yield* loopback(({ refuse, request }) => refuse(404, `No ${request.url}`))
        const error = yield* failure(open(engine.layer({ url: `${url}${key}-long/listen` }), network))
        expect(error.message).toContain("No /<redacted>/listen")
      })
    )

    it.effect("takes a closed port, and a handshake of ten seconds, as ConnectFailed", () =>
      Effect.gen(function* () {
        expect((yield* failure(connect(yield* closedUrl))).reason).toBe("ConnectFailed")
        const { arrived, url } = yield* slowServer()
        const connecting = yield* Effect.forkChild(failure(connect(url)))
        yield* arrived
        yield* TestClock.adjust("10 seconds")
        expect((yield* Fiber.join(connecting)).reason).toBe("ConnectFailed")
      })
    )

    it.effect("works after a reconnection that failed", () =>
      Effect.gen(function* () {
        const { work } = yield* reconnecting(({ refuse }) => refuse(503, ""))
        expect((yield* failure(work)).code).toBe("http_503")
        expect(yield* Stream.runCollect(work)).toHaveLength(1)
      })
    )

    it.effect("abandons a reconnection that is interrupted, and works again", () =>
      Effect.gen(function* () {
        const { http, work } = yield* reconnecting(({ connection }) => connection.resume())
        const arrived = next(http, "upgrade")
        const working = yield* Effect.forkChild(Stream.runDrain(work))
        const ended = next((yield* arrived)[1], "end")
        yield* Fiber.interrupt(working)
        yield* ended
        expect(yield* Stream.runCollect(work)).toHaveLength(1)
      })
    )

    it.effect("closes its socket with the call", () =>
      Effect.gen(function* () {
        const { peers } = yield* Effect.scoped(open(engine.layer({ apiKey }), FakeSocket.layer))
        expect(peers[0].clientClose()).toBeDefined()
      })
    )
  })
}
