import { expect, layer } from "@effect/vitest"
import { Context, Effect, Layer } from "effect"
import { closedUrl, loopback, next, slowServer } from "../node/loopback.ts"
import { dial, runtimes, worker } from "./workerd.ts"

const Worker = Context.Service("Worker")
const key = "sk-not-a-real-key"
const protocols = ["realtime", `key.${key}`]
const opened = { opened: ["close", "send", "sendBinary", "terminate"] }
const lost = { closed: { code: 1006, reason: "" } }

/** Has the Worker connect. `take` gives the next thing that it tells, and `run` commands it and takes one. */
const connect = Effect.fnUntraced(function* (url, request) {
  const { socket, take } = yield* dial((yield* Worker).url)
  const command = (...words) => socket.send(JSON.stringify(words))
  command("connect", { url: `${url}?key=${key}`, apiKey: key, protocols, timeoutMs: 50_000, ...request })
  return { take, run: (...words) => Effect.suspend(() => (command(...words), take)) }
})

/** The error of a connection that fails. Neither it nor the Worker's log holds the key. */
const failure = Effect.fnUntraced(function* (url, request) {
  const told = yield* (yield* connect(url, request)).take
  expect(JSON.stringify(told) + (yield* Worker).logged()).not.toContain(key)
  return told.failed
})

const ways = {
  fetch: (serve) => serve,
  subprotocols: (serve) => (upgrade) =>
    upgrade.request.headers.authorization ? upgrade.refuse(426, "") : serve(upgrade)
}

/** A server that notes the headers of each handshake. */
const noting = Effect.fnUntraced(function* (serve = ({ accept }) => accept()) {
  const seen = []
  const server = yield* loopback((upgrade) => {
    seen.push({ url: upgrade.request.url, ...upgrade.request.headers })
    serve(upgrade)
  })
  return { ...server, seen }
})

for (const runtime of runtimes) {
  const Live = Layer.effect(Worker, worker("test/workers/socketWorker.mjs", runtime))

  layer(Live, { excludeTestServices: true, timeout: "1 minute" })(`a socket in workerd, with ${runtime.name}`, (it) => {
    for (const [way, only] of Object.entries(ways)) {
      const pair = Effect.fnUntraced(function* (request) {
        let connection
        const { sockets, url } = yield* loopback(
          only((upgrade) => ((connection = upgrade.connection), upgrade.accept()))
        )
        const accepted = next(sockets, "connection")
        const client = yield* connect(url, request)
        expect(yield* client.take).toEqual(opened)
        const [peer] = yield* accepted
        return { ...client, peer, connection }
      })

      it.effect(`by ${way}: gives text and binary frames as text, in order, from the first`, () =>
        Effect.gen(function* () {
          const { sockets, url } = yield* loopback(only(({ accept }) => accept()))
          const frames = ["你好", "two", "grüß", "four"]
          sockets.on("connection", (peer) => frames.forEach((text, at) => peer.send(text, { binary: at % 2 === 0 })))
          const told = yield* Effect.replicateEffect((yield* connect(url)).take, 5)
          expect(told.flatMap(({ heard }) => heard ?? [])).toEqual(frames)
        })
      )

      it.effect(`by ${way}: sends the bytes of a view as a binary frame`, () =>
        Effect.gen(function* () {
          const { peer, run } = yield* pair()
          const received = next(peer, "message")
          yield* run("sendBinary", [9, 0, 255])
          expect(yield* received).toEqual([Buffer.of(0, 255), true])
        })
      )

      it.effect(`by ${way}: outlives the deadline of its handshake`, () =>
        Effect.gen(function* () {
          const { peer, run, take } = yield* pair({ timeoutMs: 2000 })
          peer.on("message", (data, binary) => peer.send(`${data}, binary: ${binary}`))
          expect(yield* run("sleep", 2100)).toEqual({ done: "sleep" })
          yield* run("send", "grüß")
          expect(yield* take).toEqual({ heard: "grüß, binary: false" })
        })
      )

      it.effect(`by ${way}: tells and answers the peer's close, and gives 1006 for a lost connection`, () =>
        Effect.gen(function* () {
          const [polite, dropped] = [yield* pair(), yield* pair()]
          const answered = next(polite.peer, "close")
          polite.peer.close(4001, "expired")
          dropped.peer.terminate()
          expect(yield* polite.take).toEqual({ closed: { code: 4001, reason: "expired" } })
          expect((yield* answered)[0]).not.toBe(1006)
          expect(yield* dropped.take).toMatchObject(lost)
          expect(yield* dropped.run("send", "late")).toEqual({ done: "send" })
          expect(yield* dropped.run("close", 1000, "")).toEqual({ done: "close" })
        })
      )

      it.effect(`by ${way}: closes with a code and a reason that may be sent`, () =>
        Effect.gen(function* () {
          const { peer, run, take } = yield* pair()
          const closed = next(peer, "close")
          yield* run("close", 1006, `a${"é".repeat(100)}`)
          expect(yield* closed).toEqual([1000, Buffer.from(`a${"é".repeat(59)}`)])
          expect((yield* take).closed.code).toBe(1000)
        })
      )

      it.effect(`by ${way}: counts an error as close 1006, once`, () =>
        Effect.gen(function* () {
          const { connection, run, take } = yield* pair()
          // A frame that continues no message.
          connection.write(Uint8Array.of(0x80, 0))
          expect(yield* take).toMatchObject({ closed: { code: 1006, error: { reason: { _tag: "Broken" } } } })
          expect(yield* run("terminate")).toEqual({ done: "terminate" })
        })
      )

      for (const ending of ["terminate", "release"]) {
        it.effect(`by ${way}: on ${ending}, reports the close without waiting for the peer, and nothing after it`, () =>
          Effect.gen(function* () {
            const { peer, run, take } = yield* pair()
            const closed = next(peer, "close")
            peer.pause()
            expect([yield* run(ending), yield* take]).toEqual([lost, { done: ending }])
            peer.send("late")
            peer.resume()
            yield* closed
            expect(yield* run("sleep", 1)).toEqual({ done: "sleep" })
          })
        )
      }

      it.effect(`by ${way}: leaves no connection after its timeout, even if the server completes it later`, () =>
        Effect.gen(function* () {
          const { finishLate, url } = yield* slowServer(only)
          expect((yield* failure(url, { timeoutMs: 1000 })).reason._tag).toBe("HandshakeTimeout")
          expect(yield* finishLate).toBe(true)
        })
      )

      it.effect(`by ${way}: leaves no connection when interrupted, even if the server completes it later`, () =>
        Effect.gen(function* () {
          const { arrived, finishLate, url } = yield* slowServer(only)
          const { run } = yield* connect(url)
          expect(yield* Effect.andThen(arrived, run("interrupt"))).toEqual({ done: "interrupt" })
          expect(yield* finishLate).toBe(true)
          expect(yield* run("sleep", 1)).toEqual({ done: "sleep" })
        })
      )
    }

    it.effect("takes a frame of 32 MiB, and gives up a peer that sends a larger one", () =>
      Effect.gen(function* () {
        const { sockets, url } = yield* loopback()
        const accepted = next(sockets, "connection")
        const { take } = yield* connect(url)
        yield* take
        const [peer] = yield* accepted
        peer.send("x".repeat(2 ** 25))
        expect(yield* take).toEqual({ heard: 2 ** 25 })
        peer.send("x".repeat(2 ** 25 + 1))
        expect(yield* take).toMatchObject({ closed: { code: 1006, error: { reason: { _tag: "Broken" } } } })
      })
    )

    it.effect("sends the URL, the key and the headers, or else the subprotocols", () =>
      Effect.gen(function* () {
        const { seen, url } = yield* noting()
        yield* (yield* connect(url, { headers: { "X-Team": "voice" } })).take
        yield* (yield* connect(url, { apiKey: undefined })).take
        expect(seen).toMatchObject([
          { url: `/?key=${key}`, authorization: `Bearer ${key}`, "x-team": "voice" },
          { "sec-websocket-protocol": protocols.join(", ") }
        ])
        expect(seen[0]).not.toHaveProperty("sec-websocket-protocol")
      })
    )

    it.effect("falls back to the subprotocols alone when the upgrade gets no answer, or a plain one", () =>
      Effect.gen(function* () {
        for (const lose of [({ connection }) => connection.destroy(), ({ refuse }) => refuse(200, "Hello")]) {
          const { seen, url } = yield* noting((upgrade) => (seen.length === 1 ? lose(upgrade) : upgrade.accept()))
          expect(yield* (yield* connect(url)).take).toEqual(opened)
          expect(seen[1]["sec-websocket-protocol"]).toBe(protocols.join(", "))
          expect(seen[1]).not.toHaveProperty("authorization")
        }
      })
    )

    it.effect("does not fall back without subprotocols, or with headers that would be lost", () =>
      Effect.gen(function* () {
        const { seen, url } = yield* noting(({ refuse }) => refuse(426, ""))
        expect((yield* failure(url, { protocols: undefined })).status).toBe(426)
        expect((yield* failure(url, { headers: { "X-Team": "voice" } })).status).toBe(426)
        expect(seen).toHaveLength(2)
      })
    )

    it.effect("tells of both tries when the fallback fails too", () =>
      Effect.gen(function* () {
        const { url } = yield* loopback(ways.subprotocols(({ refuse }) => refuse(401, "")))
        expect(yield* failure(url)).toMatchObject({
          status: 426,
          message: expect.stringMatching(/with HTTP 426 \(and with the key as a subprotocol: .*401/)
        })
        expect((yield* failure(url, { protocols: [`${key} more`] })).message).toMatch(/cannot be sent/)
      })
    )

    it.effect("gives a refusal's status and the start of its body, and does not try again", () =>
      Effect.gen(function* () {
        const short = yield* noting(({ refuse }) => refuse(401, '{"error":"bad key"}'))
        const endless = yield* loopback(({ connection }) =>
          connection.write(`HTTP/1.1 502 No\r\n\r\n${"x".repeat(9000)}`)
        )
        expect(yield* failure(short.url)).toMatchObject({
          reason: { _tag: "Rejected" },
          message: `127.0.0.1:${short.port} refused the connection with HTTP 401`,
          status: 401,
          body: '{"error":"bad key"}'
        })
        expect(short.seen).toHaveLength(1)
        expect(yield* failure(endless.url)).toMatchObject({ status: 502, body: "x".repeat(4096) })
      })
    )

    it.effect("does not take the key where a redirect points", () =>
      Effect.gen(function* () {
        const other = yield* noting()
        const { url } = yield* loopback(({ connection }) =>
          connection.end(`HTTP/1.1 307 Moved\r\nLocation: http://127.0.0.1:${other.port}/\r\n\r\n`)
        )
        expect((yield* failure(url)).status).toBe(307)
        expect(other.seen).toEqual([])
      })
    )

    it.effect("names the host that cannot be reached", () =>
      Effect.gen(function* () {
        expect(yield* failure(yield* closedUrl)).toMatchObject({
          reason: { _tag: "Unreachable" },
          message: expect.stringMatching(/^Cannot connect to 127\.0\.0\.1:\d+: \w/)
        })
      })
    )

    it.effect("does not quote a URL, a key or a subprotocol that cannot be sent", () =>
      Effect.gen(function* () {
        const { url } = yield* loopback()
        for (const request of [
          { url: key },
          { apiKey: `${key}\nmore` },
          { apiKey: `${key}…` },
          { apiKey: undefined, protocols: [`${key} more`] }
        ]) {
          expect((yield* failure(url, request)).reason._tag).toBe("InvalidRequest")
        }
      })
    )
  })
}
