import { inspect } from "node:util"
import { describe, expect, it } from "@effect/vitest"
import { Deferred, Duration, Effect, Fiber, Queue, Redacted } from "effect"
import { RealtimeSocket } from "effect-duplex"
import { WsSocket } from "effect-duplex/node"
import { TestClock } from "effect/testing"
import { closedUrl, loopback, next, slowServer } from "./loopback.ts"

const key = "sk-not-a-real-key"
const secrets = {
  apiKey: Redacted.make(key),
  headers: { "X-Team": "voice", "Api-Key": Redacted.make(key) },
  protocols: ["realtime", Redacted.make(`key.${key}`)]
}

const connect = Effect.fnUntraced(function* (url, request, options) {
  const heard = yield* Queue.unbounded()
  const closed = Deferred.makeUnsafe()
  const socket = yield* RealtimeSocket.use((sockets) =>
    sockets.connect(
      { url: Redacted.make(`${url}?key=${key}`), handshakeTimeout: Duration.minutes(1), ...secrets, ...request },
      {
        onMessage: (text) => Queue.offerUnsafe(heard, text),
        onPong: () => Queue.offerUnsafe(heard, "(pong)"),
        onClose: (close) => Deferred.doneUnsafe(closed, Effect.succeed(close))
      }
    )
  ).pipe(Effect.provide(WsSocket.layer(options)))
  return { socket, hear: Queue.take(heard), closed: Deferred.await(closed) }
})

const pair = Effect.fnUntraced(function* (options) {
  const { sockets, url } = yield* loopback()
  const accepted = next(sockets, "connection")
  const client = yield* connect(url, {}, options)
  const [peer] = yield* accepted
  return { ...client, peer }
})

/** The error of a connection that fails, which never holds the key. */
const failure = (...given) =>
  Effect.map(Effect.flip(connect(...given)), (error) => {
    expect(inspect(error, { depth: 10 }) + JSON.stringify(error)).not.toContain(key)
    return error
  })

describe.concurrent("an open socket", () => {
  it.live("has sent the URL, the key and the headers, or else the subprotocols", () =>
    Effect.gen(function* () {
      const { http, url } = yield* loopback()
      const upgrade = next(http, "upgrade")
      yield* connect(url)
      expect((yield* upgrade)[0]).toMatchObject({
        url: `/?key=${key}`,
        headers: {
          authorization: `Bearer ${key}`,
          "api-key": key,
          "x-team": "voice"
        }
      })
      expect((yield* upgrade)[0].headers).not.toHaveProperty("sec-websocket-protocol")
      const keyless = next(http, "upgrade")
      yield* connect(url, { apiKey: undefined })
      expect((yield* keyless)[0].headers["sec-websocket-protocol"]).toBe(`realtime,key.${key}`)
    })
  )

  it.live("sends text frames, and gives binary frames as text", () =>
    Effect.gen(function* () {
      const { hear, peer, socket } = yield* pair()
      const arrived = next(peer, "message")
      socket.send("grüß")
      expect(yield* arrived).toEqual([Buffer.from("grüß"), false])
      peer.send(Buffer.from("你好"), { binary: true })
      expect(yield* hear).toBe("你好")
      socket.ping()
      expect(yield* hear).toBe("(pong)")
    })
  )

  it.live("misses no frame that comes together with the handshake", () =>
    Effect.gen(function* () {
      const { sockets, url } = yield* loopback()
      sockets.on("connection", (peer) => peer.send("first"))
      expect(yield* (yield* connect(url)).hear).toBe("first")
    })
  )

  it.live("tells the peer's close code and reason, and 1006 for a lost connection", () =>
    Effect.gen(function* () {
      const [polite, lost] = [yield* pair(), yield* pair()]
      polite.peer.close(4001, "expired")
      lost.peer.terminate()
      expect(yield* polite.closed).toEqual({ code: 4001, reason: "expired" })
      expect(yield* lost.closed).toEqual({ code: 1006, reason: "" })
      expect(() => [lost.socket.send("late"), lost.socket.ping(), lost.socket.close(1000, "")]).not.toThrow()
    })
  )

  it.live("cuts its own close reason to 120 bytes, between characters", () =>
    Effect.gen(function* () {
      const { peer, socket } = yield* pair()
      const closed = next(peer, "close")
      socket.close(1000, `a${"é".repeat(100)}`)
      expect(yield* closed).toEqual([1000, Buffer.from(`a${"é".repeat(59)}`)])
    })
  )

  it.live("is dropped when its scope closes", () =>
    Effect.gen(function* () {
      const { sockets, url } = yield* loopback()
      const closed = yield* Effect.forkChild(
        Effect.callback((resume) => {
          sockets.on("connection", (peer) => peer.on("close", (code) => resume(Effect.succeed(code))))
        }),
        { startImmediately: true }
      )
      yield* Effect.scoped(connect(url))
      expect(yield* Fiber.join(closed)).toBe(1006)
    })
  )

  it.live("gives up a peer that stops reading, with a typed error", () =>
    Effect.gen(function* () {
      const { closed, peer, socket } = yield* pair({ maxUnsentBytes: 1 << 16 })
      peer.pause()
      const frame = "x".repeat(1 << 20)
      yield* Effect.forkChild(
        Effect.forever(
          Effect.delay(
            Effect.sync(() => socket.send(frame)),
            1
          )
        )
      )
      expect(yield* closed).toMatchObject({ code: 1006, error: { reason: { _tag: "PeerNotReading" } } })
    })
  )

  it.live("gives up a peer that breaks the protocol, with a typed error", () =>
    Effect.gen(function* () {
      const { closed, peer } = yield* pair()
      const reservedOpcode = 0x83
      peer._socket.write(Uint8Array.of(reservedOpcode, 0))
      expect((yield* closed).error.reason._tag).toBe("Broken")
    })
  )

  it.live("replaces a byte that is not UTF-8, and stays open", () =>
    Effect.gen(function* () {
      const { hear, peer } = yield* pair()
      peer.send(Uint8Array.of(0x61, 0xff), { binary: false })
      peer.send("b")
      expect([yield* hear, yield* hear]).toEqual(["a\ufffd", "b"])
    })
  )
})

describe.concurrent("a failed handshake", () => {
  it.effect("leaves no connection after its timeout, even if the server completes it later", () =>
    Effect.gen(function* () {
      const { arrived, finishLate, url } = yield* slowServer()
      const failing = yield* Effect.forkChild(failure(url, { handshakeTimeout: Duration.seconds(10) }))
      yield* Effect.andThen(arrived, TestClock.adjust("10 seconds"))
      expect(yield* Fiber.join(failing)).toMatchObject({ reason: { _tag: "HandshakeTimeout" } })
      expect(yield* finishLate).toBe(true)
    })
  )

  it.live("leaves no connection when interrupted, even if the server completes it later", () =>
    Effect.gen(function* () {
      const { arrived, finishLate, url } = yield* slowServer()
      const connecting = yield* Effect.forkChild(connect(url))
      yield* Effect.andThen(arrived, Fiber.interrupt(connecting))
      expect(yield* finishLate).toBe(true)
    })
  )

  it.live("gives the HTTP status and the start of the body", () =>
    Effect.gen(function* () {
      const short = yield* loopback(({ refuse }) => refuse(401, '{"error":"bad key"}'))
      const long = yield* loopback(({ refuse }) => refuse(502, "x".repeat(100_000)))
      expect(yield* failure(short.url)).toMatchObject({
        reason: { _tag: "Rejected" },
        message: `127.0.0.1:${short.port} refused the connection with HTTP 401`,
        status: 401,
        body: '{"error":"bad key"}'
      })
      expect(yield* failure(long.url)).toMatchObject({ status: 502, body: "x".repeat(4096) })
    })
  )

  it.live("names the host that cannot be reached", () =>
    Effect.gen(function* () {
      const error = yield* failure(yield* closedUrl)
      expect(error.reason._tag).toBe("Unreachable")
      expect(error.message).toMatch(/^Cannot connect to 127\.0\.0\.1:\d+: .*ECONNREFUSED/)
    })
  )

  it.live("does not quote a key or a subprotocol that cannot be sent", () =>
    Effect.gen(function* () {
      const { url } = yield* loopback()
      for (const request of [
        { apiKey: Redacted.make(`${key}\nmore`) },
        { apiKey: undefined, protocols: [Redacted.make(`${key} more`)] }
      ]) {
        expect((yield* failure(url, request)).reason._tag).toBe("InvalidRequest")
      }
    })
  )
})
