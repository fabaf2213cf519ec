// The wire and ARI, against a mock. The SIP drill has the dialplan and a real Asterisk.
import { expect, it } from "@effect/vitest"
import { Effect, Fiber, Layer, Redacted, Stream } from "effect"
import { TextToSpeech } from "effect-duplex"
import { AsteriskCarrier } from "effect-duplex/phone"
import { tone } from "effect-duplex/testkit"
import WebSocket from "ws"
import { reasonOf } from "../support/harness.ts"
import { phoneServer, restMock } from "../support/phoneServer.ts"
import { reportOf } from "../support/recordings.ts"
import { dial, eventually } from "../support/server.ts"

const headers = { authorization: `Basic ${btoa("duplex:the-password")}` }
const variables = {
  __DUPLEX_CALL: "17.0",
  __DUPLEX_FROM: "+15550123",
  __DUPLEX_TO: "100",
  __DUPLEX_PARAM_desk: "sales"
}
const speak = () => Stream.make({ data: tone(1000), sampleRate: 24_000, channels: 1 })
const voice = Layer.succeed(TextToSpeech, { model: "tone", open: () => Effect.succeed({ speak }) })

const setUp = Effect.fnUntraced(function* (services = voice) {
  const [globals, channels] = [new Map(), new Set(["17.0"])]
  const ari = yield* restMock(({ authorization, body, method, path, query }) => {
    if (authorization !== headers.authorization) return [401, { message: "Authentication required" }]
    if (path === "/asterisk/variable") {
      if (method === "GET") return [200, { value: globals.get(query.get("variable")) ?? "" }]
      const { value, variable } = JSON.parse(body)
      return (value === undefined ? globals.delete(variable) : globals.set(variable, value), [204])
    }
    const id = path.split("/").at(-1)
    if (method === "POST") channels.add(id)
    if (!channels.has(id)) return [404, { message: "Channel not found" }]
    return method === "DELETE" ? (channels.delete(id), [204]) : [200, { id }]
  })
  const carrier = AsteriskCarrier.layer({ url: ari.url, password: Redacted.make("the-password") })
  const server = yield* phoneServer(() => Layer.provide(carrier, services))

  const channel = Effect.fnUntraced(function* (start = {}) {
    const socket = yield* Effect.acquireRelease(
      Effect.sync(() => new WebSocket(server.socketUrl, "media", { headers })),
      (opened) => Effect.sync(() => opened.terminate())
    )
    const [audio, commands] = [[], []]
    socket.on("message", (data, isBinary) => (isBinary ? audio.push(data) : commands.push(JSON.parse(data))))
    yield* eventually(() => socket.readyState === WebSocket.OPEN)
    const send = (frame) => socket.send(typeof frame === "string" ? frame : JSON.stringify(frame))
    send(
      typeof start === "string"
        ? start
        : { event: "MEDIA_START", format: "ulaw", channel_variables: variables, ...start }
    )
    let played = 0
    const marks = () => commands.filter(({ command }) => command === "MARK_MEDIA")
    return {
      socket,
      audio,
      commands,
      send,
      sentMs: () => Buffer.concat(audio).length / 8,
      play: (count = Infinity) =>
        marks()
          .slice(played, played + count)
          .forEach((mark) => (played++, send({ ...mark, event: "MEDIA_MARK_PROCESSED" }))),
      closed: eventually(() => socket.readyState === WebSocket.CLOSED)
    }
  })
  return { ari, channel, channels, globals, server }
})

it.live("speech that comes a frame at a time is not held back by a frame", () =>
  Effect.gen(function* () {
    const { channel, server } = yield* setUp()
    const phone = yield* channel()
    yield* eventually(() => phone.commands.length > 0)
    const model = server.model()
    for (const ms of [20, 40, 60]) {
      yield* Effect.andThen(
        model.speak("a", 20),
        eventually(() => phone.sentMs() === ms)
      )
    }
    expect(phone.audio.map(({ length }) => length)).toEqual([160, 160, 160])
  })
)

it.live("a call has audio in whole frames and within Asterisk's queue, keys, a barge-in and a hang-up", () =>
  Effect.gen(function* () {
    const { channel, channels, server } = yield* setUp()
    const phone = yield* channel()
    const { call, session } = yield* server.line()
    expect(call).toMatchObject({ carrierCallId: "17.0", from: "+15550123", to: "100", parameters: { desk: "sales" } })
    phone.socket.send(Buffer.alloc(160, 0x20))
    yield* Effect.replicateEffect(server.model().speak("a", 230), 100)
    yield* eventually(() => phone.sentMs() >= 8000)
    yield* Effect.sleep(100)
    expect([phone.commands[0], phone.sentMs() < 8200]).toEqual([{ command: "ANSWER" }, true])
    phone.play(10)
    yield* eventually(() => phone.sentMs() > 8900)
    phone.send({ event: "DTMF_END", digit: "#" })
    yield* eventually(() => phone.commands.at(-1).command === "FLUSH_MEDIA")
    expect(phone.audio.filter(({ length }) => length % 160 !== 0)).toEqual([])

    const before = phone.sentMs()
    yield* Effect.andThen(
      server.model().speak("b", 1000),
      eventually(() => phone.sentMs() > before + 900)
    )
    yield* Effect.andThen(session.close(), phone.closed)
    const { interruptions } = reportOf(yield* server.log(session.id, ""))
    expect([interruptions[0].heardMs, channels.size, server.model().audio.length]).toEqual([1120, 0, 1])
  })
)

it.live.each([
  ["MEDIA_START connection_id:1", "f(json)"],
  [{ format: "slin16" }, "c(ulaw)"],
  [{ channel_variables: {} }, "duplex.conf"]
])("a socket that starts with %j is closed, and the host is told to use %s", ([start, advice]) =>
  Effect.gen(function* () {
    const { channel, server } = yield* setUp()
    yield* (yield* channel(start)).closed
    expect((yield* eventually(() => server.errors[0])).message).toContain(advice)
  })
)

it.live("a socket needs the password", () =>
  Effect.gen(function* () {
    const { server } = yield* setUp()
    for (const options of [{}, { headers: { authorization: `Basic ${btoa("duplex:wrong")}` } }]) {
      expect(yield* Effect.flip(dial(server.socketUrl, options))).toBe(401)
    }
  })
)

it.live("a transfer leaves its order, speaks its summary, and reads its outcome", () =>
  Effect.gen(function* () {
    const { channel, channels, globals, server } = yield* setUp()
    let phone = yield* channel()
    const line = yield* server.line()
    const transfer = Effect.fnUntraced(function* (to, options, status) {
      const asking = yield* Effect.forkChild(line.transfer(to, options))
      yield* phone.closed
      const order = globals.get("DUPLEX_ORDER_17.0").split("|")
      if (options.summary) {
        const person = yield* channel({ channel_variables: { ...variables, DUPLEX_SUMMARY: order[3] } })
        yield* eventually(() => (person.play(), person.socket.readyState === WebSocket.CLOSED))
        expect(person.sentMs()).toBeGreaterThan(950)
      }
      globals.set(`DUPLEX_RESULT_${order[3]}`, status)
      if (status !== "ANSWER") phone = yield* channel()
      return [order.toSpliced(3, 1).join("|"), (yield* Fiber.join(asking)).outcome]
    })
    expect(yield* transfer("+15550101", {}, "BUSY")).toEqual(["transfer|PJSIP/+15550101@trunk|20|cold", "busy"])
    expect((yield* transfer("+15550101", {}, "CHANUNAVAIL"))[1]).toBe("failed")
    expect(yield* transfer("sip:a@b.test", { summary: "Hello" }, "ANSWER")).toEqual([
      "transfer|PJSIP/trunk/sip:a@b.test|20|warm",
      "answered"
    ])
    yield* Effect.andThen(
      line.session.awaitEnd,
      eventually(() => globals.size === 1)
    )
    expect(channels.has("17.0")).toBe(true)
  })
)

it.live("a summary with no voice is refused, and the caller stays", () =>
  Effect.gen(function* () {
    const { channel, globals, server } = yield* setUp(Layer.empty)
    const phone = yield* channel()
    expect(yield* reasonOf((yield* server.line()).transfer("+15550101", { summary: "Hello" }))).toBe("Unsupported")
    expect([globals.size, phone.socket.readyState]).toEqual([0, WebSocket.OPEN])
  })
)

it.live.each([
  ["ANSWER", "answered"],
  ["MACHINE", "machine"],
  ["NOANSWER", "no_answer"],
  [undefined, "failed"]
])("a dial whose dialplan leaves %s is %s", ([status, outcome]) =>
  Effect.gen(function* () {
    const { ari, channels, globals, server } = yield* setUp()
    const dialling = yield* Effect.forkChild(server.phone.dial("+15550109", { parameters: { a: "${SHELL(b)}" } }))
    const { body, query } = yield* eventually(() => ari.requests[0])
    const given = JSON.parse(body).variables
    expect([query.get("endpoint"), given]).toMatchObject([
      "Local/ring@duplex/n",
      { __DUPLEX_TARGET: "PJSIP/+15550109@trunk", __DUPLEX_PARAM_a: "${SHELL(b)}" }
    ])
    if (status) globals.set(`DUPLEX_RESULT_${given.__DUPLEX_CALL}`, status)
    else channels.clear()
    expect(yield* Fiber.join(dialling)).toMatchObject({ outcome, sessionId: `asterisk-${given.__DUPLEX_CALL}` })
  })
)
