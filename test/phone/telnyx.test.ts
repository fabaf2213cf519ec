import { expect, it } from "@effect/vitest"
import { Effect, Redacted } from "effect"
import { G711 } from "effect-duplex/audio"
import { TelnyxCarrier } from "effect-duplex/phone"
import { reasonOf } from "../support/harness.ts"
import { phoneServer, restMock } from "../support/phoneServer.ts"
import { dial, eventually } from "../support/server.ts"

const start = {
  call_control_id: "v3:abc",
  from: "+15550123",
  to: "+15550100",
  media_format: { encoding: "PCMU", sample_rate: 8000 }
}

const setUp = Effect.gen(function* () {
  const api = yield* restMock(() => [200, { data: { is_alive: false } }])
  const secrets = { apiKey: Redacted.make("the-key"), streamToken: Redacted.make("the-token") }
  const server = yield* phoneServer(() => TelnyxCarrier.layer({ ...secrets, url: api.url }))
  const stream = Effect.fnUntraced(function* (token = "the-token", change = {}) {
    const socket = yield* dial(server.socketUrl)
    socket.send({ event: "connected", connected: { "x-telnyx-streaming-auth-token": token } })
    socket.send({ event: "start", stream_id: "s", start: { ...start, ...change } })
    return socket
  })
  return { api, server, stream }
})

it.live("a call has its audio put in order, keys both ways, and a hang-up", () =>
  Effect.gen(function* () {
    const { api, server, stream } = yield* setUp
    const socket = yield* stream()
    const line = yield* server.line()
    expect(line.call).toMatchObject({ carrier: "telnyx", carrierCallId: "v3:abc", from: "+15550123" })
    for (const chunk of [1, 3, 2, 2, 5, 6, 7, 8, 9, 10, 4, 11]) {
      socket.send({
        event: "media",
        media: { chunk: `${chunk}`, payload: Buffer.alloc(160, chunk).toString("base64") }
      })
    }
    socket.send({ event: "dtmf", dtmf: { digit: "#" } })
    yield* eventually(() => server.model().commands.some(({ type }) => type === "message"))
    yield* Effect.all([line.sendKeys("12"), server.model().speak("a", 200), socket.until("mark")])
    expect(socket.frames.map((frame) => Object.keys(frame).join()).slice(0, 2)).toEqual(["event,media", "event,mark"])
    expect(yield* Effect.forEach([line.transfer("+15550109"), server.phone.dial("+15550109")], reasonOf)).toEqual([
      "Unsupported",
      "Unsupported"
    ])

    yield* Effect.andThen(line.session.close(), socket.until("hung up"))
    const order = (yield* server.log("telnyx-v3-abc", "audio.input")).flatMap(({ chunk }) =>
      [...G711.encode("mulaw", chunk.data)].filter((_, at) => at % 160 === 0)
    )
    expect(order).toEqual([1, 2, 3, 5, 6, 7, 8, 9, 10, 11])
    expect(api.requests.map(({ authorization, body, path }) => [path, body, authorization])).toEqual([
      ["/calls/v3:abc/actions/send_dtmf", '{"digits":"12"}', "Bearer the-key"],
      ["/calls/v3:abc/actions/hangup", "{}", "Bearer the-key"]
    ])
  })
)

it.live("a stop ends the session once Telnyx says that the call is over", () =>
  Effect.gen(function* () {
    const { server, stream } = yield* setUp
    const socket = yield* stream()
    const { session } = yield* server.line()
    socket.send({ event: "stop" })
    expect((yield* session.awaitEnd).reason).toBe("caller_hung_up")
  })
)

it.live("a caller whom the server cannot take is not left on a silent line, but hears an apology", () =>
  Effect.gen(function* () {
    const { api, server, stream } = yield* setUp
    yield* Effect.andThen(server.harness.drain(0), stream())
    yield* eventually(() => api.requests.length === 2)
    expect(api.requests.map(({ body, path }) => [path.split("/").at(-1), JSON.parse(body).payload])).toEqual([
      ["speak", expect.stringContaining("Sorry")],
      ["hangup", undefined]
    ])
  })
)

it.live("a wrong token or another codec gets no session", () =>
  Effect.gen(function* () {
    const { api, server, stream } = yield* setUp
    const wide = { media_format: { encoding: "L16", sample_rate: 16_000 } }
    for (const opened of [stream("wrong"), stream(""), stream("the-token", wide)]) {
      yield* (yield* opened).until("hung up")
    }
    expect([server.lines, api.requests, server.errors.length]).toEqual([[], [], 3])
  })
)
