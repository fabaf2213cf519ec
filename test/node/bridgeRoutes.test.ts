import { describe, expect, it } from "@effect/vitest"
import { Context, Effect, Layer, Redacted, Scope } from "effect"
import { Session } from "effect-duplex"
import { BridgeRoutes } from "effect-duplex/node"
import { Phone, TwilioCarrier } from "effect-duplex/phone"
import { FetchHttpClient } from "effect/http"
import twilio from "twilio"
import { listen } from "../support/ownServer.ts"
import { restMock } from "../support/phoneServer.ts"
import { dial, eventually, http as request } from "../support/server.ts"

const voice = BridgeRoutes.voice({ authorize: () => Effect.succeed(true), start: () => Session.start() })

const connect = Effect.gen(function* () {
  const server = yield* listen(voice)
  return { ...server, client: yield* dial(`ws://${server.host}/voice`) }
})

const hangUpWhileDraining = (harness) =>
  Effect.all([harness.drain("1 minute"), Effect.flatMap(harness.sessions, ([session]) => session.close("done"))], {
    discard: true,
    concurrency: 2
  })

describe("a server that shuts down", () => {
  it.live.each([
    { reason: "session_suspended", code: 1012, last: "session.suspended", before: (harness) => harness.drain(0) },
    { reason: "done", code: 1000, last: "session.ended", before: hangUpWhileDraining },
    { reason: "owner_revoked", code: 1000, last: "session.ended", before: () => Effect.void }
  ])("sends a call's last events, and closes as $reason", ({ before, code, last, reason }) =>
    Effect.gen(function* () {
      const { client, harness, shutDown } = yield* connect
      client.send({ type: "start" })
      yield* client.until("provider.ready")
      yield* Effect.all([before(harness), shutDown, client.until("hung up")])

      expect(client.frames.slice(-3)).toMatchObject([
        { type: "event", event: { type: last } },
        { type: "closed", reason },
        { type: "hung up", code, reason }
      ])
    })
  )

  it.live("tells a client that has no session to try again", () =>
    Effect.gen(function* () {
      const { client, shutDown } = yield* connect
      yield* Effect.all([shutDown, client.until("hung up")])

      expect(client.frames).toMatchObject([
        { type: "error" },
        { type: "closed", reason: "at_capacity" },
        { type: "hung up", code: 1013 }
      ])
    })
  )
})

const publicUrl = "https://voice.example/phone"
const [authToken, sharedKeySecret] = [Redacted.make("token"), Redacted.make("shared")]
const form = { CallSid: "CA1", From: "+4712345678", CallerName: "Åse" }
const body = String(new URLSearchParams(form))

const signed = (secret, algorithm, settings?) => ({
  "x-twilio-signature": twilio.getExpectedTwilioSignature(secret, publicUrl, form, algorithm),
  ...(settings && { "x-twilio-webhooks-signature-settings": settings })
})

const phoneRoute = (secrets, limits?) =>
  Layer.unwrap(
    Effect.map(
      restMock(() => [200, {}]),
      ({ url: api }) =>
        BridgeRoutes.phone().pipe(
          Layer.provide(Phone.layer({ agent: {}, limits })),
          Layer.provide(TwilioCarrier.layer({ accountSid: "AC1", publicUrl, url: api, ...secrets })),
          Layer.provide(FetchHttpClient.layer)
        )
    )
  )

const socketHeaders = {
  "x-twilio-signature": twilio.getExpectedTwilioSignature("token", "wss://voice.example/phone", {})
}

it.live.each([
  { state: "draining", fill: ({ harness }) => harness.drain(0) },
  { state: "at its connection limit", fill: ({ host }) => dial(`ws://${host}/phone`, { headers: socketHeaders }) },
  {
    state: "at its limit of sessions",
    fill: ({ services }) => Effect.provideContext(Session.start(), Context.omit(Scope.Scope)(services))
  }
])("a server that is $state fails Twilio's webhook, so that the fallback is tried", ({ fill }) =>
  Effect.gen(function* () {
    const server = yield* listen(phoneRoute({ authToken }, { maxConnections: 1 }), { maxSessions: 1 })
    const ring = request(`http://${server.host}/phone`, { method: "POST", body, headers: signed("token", "HMAC_SHA1") })
    expect(yield* ring).toMatchObject({ status: 200, text: expect.stringContaining("<Stream") })
    yield* fill(server)
    expect((yield* ring).status).toBe(503)
  })
)

describe("a webhook that Twilio's SDK signed", () => {
  const key = "key=webhooks_sharedkey_1"
  const byToken = [signed("token", "HMAC_SHA1")]
  const byKey = [
    signed("shared", "HMAC_SHA256", `${key},algorithm=HMAC_SHA256`),
    signed("shared", "HMAC_SHA1", `algorithm=hmac_sha1, ${key}`),
    signed("shared", "HMAC_SHA1", key)
  ]
  const wrong = [
    {},
    signed("shared", "HMAC_SHA1"),
    signed("", "HMAC_SHA1"),
    signed("", "HMAC_SHA1", key),
    signed("token", "HMAC_SHA1", key),
    signed("shared", "HMAC_SHA1", `${key},algorithm=HMAC_SHA256`),
    signed("shared", "HMAC_SHA1", `${key},algorithm=HMAC_MD5`)
  ]

  it.live.each([
    { given: "both secrets", secrets: { authToken, sharedKeySecret }, passing: [...byToken, ...byKey] },
    { given: "the auth token", secrets: { authToken }, passing: byToken }
  ])("passes only by the secret that it names, given $given", ({ passing, secrets }) =>
    Effect.gen(function* () {
      const { host } = yield* listen(phoneRoute(secrets))
      for (const headers of [...byToken, ...byKey, ...wrong]) {
        const { status } = yield* request(`http://${host}/phone`, { method: "POST", body, headers })
        expect([headers, status]).toEqual([headers, passing.includes(headers) ? 200 : 403])
      }
    })
  )
})

it.live("pongs do not pile up for a client that pings and does not read, and its last ping is answered", () =>
  Effect.gen(function* () {
    const { host, http } = yield* listen(voice)
    let connection
    http.on("connection", (given) => (connection = given))
    const { socket } = yield* dial(`ws://${host}/voice`)
    const [pings, payload] = [100_000, Buffer.alloc(125)]
    let lastPong
    socket.on("pong", (data) => (lastPong = String(data))).pause()
    for (let sent = 0; sent < pings; sent++) socket.ping(payload)
    socket.ping("last")
    yield* eventually(() => connection.bytesRead > pings * 131)
    expect(connection.writableLength).toBeLessThan(1000)
    socket.resume()
    yield* eventually(() => lastPong === "last")
  })
)
