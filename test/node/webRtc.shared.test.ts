// The offer route. Calls from real browsers are in test/browser.
import { createSocket } from "node:dgram"
import { once } from "node:events"
import { describe, expect, it } from "@effect/vitest"
import { Effect, Redacted } from "effect"
import { Session } from "effect-duplex"
import { BridgeRoutes } from "effect-duplex/node"
import { mediaProcesses } from "../support/mediaProcesses.ts"
import { listen } from "../support/ownServer.ts"
import { eventually, http } from "../support/server.ts"

const transport = [
  "c=IN IP4 0.0.0.0",
  "a=ice-ufrag:test",
  "a=ice-pwd:abcdefghijklmnopqrstuvwx",
  `a=fingerprint:sha-256 ${Array(32).fill("AB").join(":")}`,
  "a=setup:actpass"
]
const head = ["v=0", "o=- 1 2 IN IP4 127.0.0.1", "s=-", "t=0 0", "a=group:BUNDLE 0 1"]
const audio = ["m=audio 9 UDP/TLS/RTP/SAVPF 111", ...transport, "a=mid:0", "a=rtcp-mux", "a=rtpmap:111 opus/48000/2"]
const data = ["m=application 9 UDP/DTLS/SCTP webrtc-datachannel", ...transport, "a=mid:1", "a=sctp-port:5000"]
const sdp = (...sections) => `${sections.flat().join("\r\n")}\r\n`
const offer = sdp(head, audio, data)

const open = Effect.fnUntraced(function* (options) {
  const defaults = {
    authorize: () => Effect.succeed(true),
    start: () => Session.start(),
    webRtc: true,
    limits: { maxCallsPerAddress: Infinity }
  }
  const server = yield* listen(BridgeRoutes.voice({ ...defaults, ...options }))
  const post = (body, headers) => http(`http://${server.host}/voice`, { method: "POST", body, headers })
  return { ...server, post }
})

const addressesIn = ({ text }) =>
  [...text.matchAll(/^a=candidate:\S+ 1 udp \d+ (\S+) (\d+)/gm)].map((each) => each.slice(1))

const bound = Effect.acquireRelease(
  Effect.promise(async () => {
    const socket = createSocket("udp4").bind(0, "127.0.0.1")
    await once(socket, "listening")
    return socket
  }),
  (socket) => Effect.sync(() => socket.close())
)

const freePort = Effect.scoped(Effect.map(bound, (socket) => socket.address().port))

describe("an offer", () => {
  it.live("from an address that has all its calls gets a 429, and others are answered", () =>
    Effect.gen(function* () {
      const { post } = yield* open({ limits: { maxCallsPerAddress: 1 } })
      const answers = [yield* post(offer), yield* post(offer), yield* post(offer, { "x-forwarded-for": "203.0.113.1" })]
      expect(answers.map(({ status }) => status)).toEqual([201, 429, 201])
    })
  )

  it.live("that is bad gets a 400 that names the cause, and the next one is answered", () =>
    Effect.gen(function* () {
      const { post } = yield* open()
      const long = `${offer}a=note:${"x".repeat(70_000)}\r\n`
      for (const [body, cause, headers] of [
        ["", /must be SDP/],
        [JSON.stringify({ type: "offer", sdp: offer }), /must be SDP/],
        [Buffer.from([255, 254, 0, 1]), /must be SDP/],
        [long, /too large.*65536/],
        [long, /too large.*65536/, { "transfer-encoding": "chunked" }],
        [sdp(head, data), /no audio/],
        [sdp(head, audio), /no data channel/],
        [offer.replace("opus/48000/2", "PCMU/8000"), /no Opus/],
        [sdp(head, audio, audio, data), /one audio track/],
        [offer.replaceAll(/a=fingerprint.*\r\n/g, ""), /malformed.*fingerprint/i],
        [offer.replace("t=0 0", "nonsense"), /malformed/]
      ]) {
        expect(yield* post(body, headers)).toMatchObject({ status: 400, text: expect.stringMatching(cause) })
      }
      const saved = `\uFEFF${offer.replaceAll("\r\n", "\n")}\n\n`
      for (const body of [offer, saved]) {
        expect(yield* post(body)).toMatchObject({ status: 201, headers: { "content-type": "application/sdp" } })
      }
    })
  )

  it.live("passes the same checks of origin and authorization as a socket", () =>
    Effect.gen(function* () {
      const authorize = (request) =>
        request.headers.authorization === "me" ? Effect.succeed(true) : Effect.succeed(false)
      const { post } = yield* open({ authorize, origins: ["https://app.test"] })
      const from = (origin) => post(offer, { authorization: "me", origin })
      const answers = [yield* post(offer), yield* from("https://other.test"), yield* from("https://app.test")]
      expect(answers.map(({ headers, status }) => [status, headers["access-control-allow-origin"]])).toEqual([
        [401, undefined],
        [403, undefined],
        [201, "https://app.test"]
      ])
    })
  )

  it.live.each([
    { iceServers: false, contacted: false },
    { iceServers: true, contacted: true }
  ])("has its addresses contacted only if the user names a STUN server: %j", ({ contacted, iceServers }) =>
    Effect.gen(function* () {
      const [named, stun] = [yield* bound, yield* bound]
      const reached = new Set()
      for (const socket of [named, stun]) socket.on("message", () => reached.add(socket))
      const { post } = yield* open({
        webRtc: { iceServers: iceServers ? [{ urls: `stun:127.0.0.1:${stun.address().port}` }] : [] }
      })
      const candidate = `a=candidate:1 1 udp 2122194687 127.0.0.1 ${named.address().port} typ host`
      expect((yield* post(sdp(head, audio, candidate, data))).status).toBe(201)
      yield* Effect.sleep(700)
      expect([reached.has(named), reached.has(stun)]).toEqual([contacted, contacted])
    })
  )

  it.live("is answered with the public address, and a port of the range", () =>
    Effect.gen(function* () {
      const port = yield* freePort
      const { post } = yield* open({ webRtc: { publicAddress: "192.0.2.7", portRange: { min: port, max: port } } })
      expect(addressesIn(yield* post(offer))).toEqual([["192.0.2.7", `${port}`]])
      expect(yield* post(offer)).toMatchObject({ status: 503, text: "No port is free for WebRTC\n" })
    })
  )
})

it.live("a peer that never connects is dropped at the deadline, and gives back its place and its port", () =>
  Effect.gen(function* () {
    const port = yield* freePort
    const webRtc = { maxCalls: 1, portRange: { min: port, max: port } }
    const { harness, post } = yield* open({ webRtc, limits: { startTimeout: 700 } })
    expect((yield* post(offer)).status).toBe(201)
    expect(yield* post(offer)).toMatchObject({ status: 503, text: expect.stringMatching(/At most 1 calls/) })
    const next = yield* eventually(Effect.map(post(offer), (answer) => answer.status === 201 && answer))
    expect([addressesIn(next)[0][1], yield* harness.sessions]).toEqual([`${port}`, []])
  })
)

it.live("media processes come and go with the calls, and none outlives the server", () =>
  Effect.gen(function* () {
    const { post, shutDown } = yield* open({ webRtc: { maxCalls: 30 }, limits: { startTimeout: 2500 } })
    const answers = yield* Effect.replicateEffect(post(offer), 11, { concurrency: "unbounded" })
    expect([answers.filter(({ status }) => status === 201).length, mediaProcesses().length]).toEqual([11, 2])
    yield* eventually(() => mediaProcesses().length === 1)
    yield* Effect.andThen(post(offer), shutDown)
    yield* eventually(() => mediaProcesses().length === 0)
  })
)

it.live.each(["SIGKILL", "SIGSTOP"])("a media process that is full is replaced after %s", (signal) =>
  Effect.gen(function* () {
    const { post } = yield* open({ webRtc: { maxCalls: 1 } })
    const [first] = yield* Effect.map(post(offer), () => mediaProcesses())
    process.kill(first, signal)
    yield* eventually(Effect.map(post(offer), ({ status }) => status === 201))
    expect(mediaProcesses()).not.toContain(first)
  })
)

it.live.each([
  [{ portRange: { min: 5000, max: 4000 } }, /min is above max/],
  [{ portRange: { min: 0, max: 70_000 } }, /portRange/],
  [{ publicAddress: "voice.example.com" }, /IP address/],
  [{ iceServers: [{ urls: "http://example.com" }] }, /stun: or turn:/],
  [{ iceServers: [{ urls: "turn:127.0.0.1", credential: Redacted.make("hunter2") }] }, /needs a username/]
])("the options %j are refused at the start", ([webRtc, cause]) =>
  Effect.gen(function* () {
    const { message, reason } = yield* Effect.flip(open({ webRtc }))
    expect([reason._tag, message]).toEqual(["InvalidInput", expect.stringMatching(cause)])
    expect(message).not.toContain("hunter2")
  })
)
