import { createHmac } from "node:crypto"
import { describe, expect, it } from "@effect/vitest"
import { Effect, Layer, Redacted } from "effect"
import { AsteriskCarrier, Carrier, OpenAiCarrier, TelnyxCarrier, TwilioCarrier } from "effect-duplex/phone"
import { carrierConformance } from "effect-duplex/testkit"
import { HttpServerResponse } from "effect/http"
import twilio from "twilio"
import { plivo, publicUrl } from "../../examples/plivo/mock.ts"
import { incoming } from "../support/openAiCalls.ts"

const json = JSON.stringify

const twilioFrames = {
  audio: (mulaw) => json({ event: "media", media: { payload: Buffer.from(mulaw).toString("base64") } }),
  key: (digit) => json({ event: "dtmf", dtmf: { digit } }),
  played: (name) => json({ event: "mark", mark: { name } }),
  read(text) {
    const { event, mark, media } = JSON.parse(text)
    return { audio: media && Buffer.from(media.payload, "base64"), mark: mark?.name, clear: event === "clear" }
  }
}

const signedByTwilio = (secret, url, form = {}) => ({
  "x-twilio-signature": twilio.getExpectedTwilioSignature(secret, url, form)
})

const mocks = {
  Twilio: {
    layer: (secret) => TwilioCarrier.layer({ accountSid: "AC1", authToken: Redacted.make(secret), publicUrl }),
    webhook({ carrierCallId, from, to }, secret) {
      const form = { CallSid: carrierCallId, From: from, To: to, Direction: "inbound" }
      const headers = signedByTwilio(secret, publicUrl, form)
      return new Request(publicUrl, { method: "POST", headers, body: new URLSearchParams(form) })
    },
    api({ body }, call) {
      if (body === "Status=completed") call.isLive = false
      return Response.json({ sid: "call-1", status: call.isLive ? "in-progress" : "completed" })
    },
    stream: {
      ...twilioFrames,
      open({ carrierCallId: callSid }, secret, twiml) {
        const given = [...twiml.matchAll(/name="(.*?)" value="(.*?)"/g)].map((found) => found.slice(1))
        return [
          new Request(publicUrl, { headers: signedByTwilio(secret, publicUrl.replace("http", "ws")) }),
          json({ event: "start", start: { streamSid: "MZ1", callSid, customParameters: Object.fromEntries(given) } })
        ]
      }
    }
  },
  Telnyx: {
    layer: (secret) => TelnyxCarrier.layer({ apiKey: Redacted.make("key"), streamToken: Redacted.make(secret) }),
    api({ url }, call) {
      if (url.endsWith("/calls/call-1/actions/hangup")) call.isLive = false
      return Response.json({ data: { is_alive: call.isLive } })
    },
    stream: {
      ...twilioFrames,
      open: ({ carrierCallId, from, to }, secret) => [
        new Request(publicUrl),
        json({ event: "connected", "x-telnyx-streaming-auth-token": secret }),
        json({ event: "start", start: { call_control_id: carrierCallId, from, to } })
      ]
    }
  },
  Asterisk: {
    layer: (secret) => AsteriskCarrier.layer({ url: "https://pbx.example.com/ari", password: Redacted.make(secret) }),
    api({ method }, call) {
      if (!call.isLive) return new Response(null, { status: 404 })
      call.isLive = method !== "DELETE"
      return Response.json({})
    },
    stream: {
      open: ({ carrierCallId: DUPLEX_CALL, from: DUPLEX_FROM, to: DUPLEX_TO }, secret) => [
        new Request(publicUrl, { headers: { authorization: `Basic ${btoa(`duplex:${secret}`)}` } }),
        json({ event: "MEDIA_START", format: "ulaw", channel_variables: { DUPLEX_CALL, DUPLEX_FROM, DUPLEX_TO } })
      ],
      audio: (mulaw) => mulaw,
      key: (digit) => json({ event: "DTMF_END", digit }),
      played: (correlation_id) => json({ event: "MEDIA_MARK_PROCESSED", correlation_id }),
      read(frame) {
        if (typeof frame !== "string") return { audio: frame }
        const { command, correlation_id } = JSON.parse(frame)
        return { mark: correlation_id, clear: command === "FLUSH_MEDIA" }
      }
    }
  },
  OpenAI: {
    layer: (secret) => OpenAiCarrier.layer({ apiKey: Redacted.make("key"), webhookSecret: Redacted.make(secret) }),
    webhook({ carrierCallId, from, to }, secret) {
      const sip = Object.entries({ from, to }).map(([name, user]) => ({ name, value: `<sip:${user}@trunk.example>` }))
      const [body, seconds] = [incoming(carrierCallId, sip), `${Math.floor(Date.now() / 1000)}`]
      const signature = createHmac("sha256", secret).update(`wh_1.${seconds}.${body}`).digest("base64")
      const headers = { "webhook-id": "wh_1", "webhook-timestamp": seconds, "webhook-signature": `v1,${signature}` }
      return new Request(publicUrl, { method: "POST", headers, body })
    },
    api({ url }, call) {
      if (url.endsWith("/call-1/hangup")) call.isLive = false
      return new Response()
    }
  }
}

describe.concurrent.each(Object.entries(mocks))("%s", (_, mock) => {
  for (const check of carrierConformance(mock)) it.effect(check.name, () => check.run)
})

/** Plivo's carrier with a fault in it. */
const broken = (change) => ({
  ...plivo,
  layer: (secret) =>
    Layer.provide(
      Layer.effect(
        Carrier,
        Carrier.useSync((carrier) => ({ ...carrier, ...change(carrier) }))
      ),
      plivo.layer(secret)
    )
})

const inFrames = (changeStream, changeProtocol = () => ({})) =>
  broken(({ route }) => ({
    route: (host) =>
      route({
        ...host,
        serve: (socket, make) =>
          host.serve(socket, (stream) => {
            const protocol = make({ ...stream, ...changeStream(stream) })
            return { ...protocol, ...changeProtocol(protocol) }
          })
      })
  }))

const dropping = (name) =>
  inFrames(
    (stream) => name in stream && { [name]() {} },
    (protocol) => name in protocol && { [name]() {} }
  )

const takesAnyWebhook = broken(({ route }) => ({
  route: (host) => (request, upgrade) =>
    Effect.map(route(host)(request, upgrade), (response) =>
      request.method === "POST" ? HttpServerResponse.setStatus(response, 200) : response
    )
}))

describe.concurrent("a carrier fails the check for it", () => {
  it.live.each([
    ["if it never hangs up", broken(() => ({ hangUp: () => Effect.void })), "says who"],
    [
      "if it loses the number",
      inFrames(({ start }) => ({ start: (call) => start({ ...call, from: "" }, true) })),
      "says who"
    ],
    ["if it takes any webhook", takesAnyWebhook, "refuses"],
    ["if one call's token opens another", inFrames(({ start }) => ({ start: (call) => start(call, true) })), "refuses"],
    ["if it drops the caller's audio", dropping("audio"), "passes on"],
    ["if it garbles it", inFrames(({ audio }) => ({ audio: () => audio(new Uint8Array(160)) })), "passes on"],
    ["if it drops keys", dropping("key"), "passes on"],
    ["if it hides a bad frame", dropping("report"), "passes on"],
    ["if a bad frame ends its stream", inFrames(({ refuse }) => ({ report: refuse })), "passes on"],
    ["if it plays nothing", dropping("play"), "plays"],
    ["if it sends no marks", dropping("mark"), "plays"],
    ["if it ignores those that come back", dropping("played"), "plays"],
    ["if it never clears", dropping("clear"), "plays"],
    ["if it misses a hang-up", broken(() => ({ isLive: () => Effect.succeed(true) })), "keeps"],
    ["if it takes a lost stream for one", broken(() => ({ isLive: () => Effect.succeed(false) })), "keeps"]
  ])("%s", ([, mock, name]) =>
    Effect.gen(function* () {
      const error = yield* Effect.flip(carrierConformance(mock).find((check) => check.name.startsWith(name)).run)
      expect(error._tag).toBe("TestkitError")
    })
  )
})
