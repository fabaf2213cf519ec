// A carrier for Plivo's audio stream. It was written from Plivo's documentation and SDKs, and tested only against a mock.
import { Effect, type Redacted, Schema } from "effect"
import { Carrier, CarrierKit, type PhoneCall } from "effect-duplex/phone"
import * as Base64 from "effect/encoding/Base64"
import { HttpServerResponse } from "effect/http"

const { apology, hmac, isSecret, orOnStatus, reply, seal, unseal, webhook, xml } = CarrierKit
const { String, Struct } = Schema

interface Options {
  readonly authId: string
  readonly authToken: Redacted.Redacted
  /** The number's answer URL, with POST and no query, such as `https://example.com/phone`. */
  readonly publicUrl: string
}

const readFrame = CarrierKit.jsonFrames({
  start: { start: Struct({ callId: String, streamId: String }) },
  media: { media: Struct({ payload: String }) },
  dtmf: { dtmf: Struct({ digit: String }) },
  playedStream: { name: String }
})

const protocol = (call: PhoneCall, stream: Carrier.Stream): Carrier.Protocol => {
  let streamId = ""
  const send = (frame: object) => stream.send(JSON.stringify(frame))
  return {
    receive(data) {
      const frame = readFrame(data, stream.report)
      if (frame?.event === "media") stream.audio(frame.media.payload)
      if (frame?.event === "dtmf") stream.key(frame.dtmf.digit)
      if (frame?.event === "playedStream") stream.played(frame.name)
      if (frame?.event === "start" && stream.start(call, frame.start.callId === call.carrierCallId)) {
        streamId = frame.start.streamId
      }
    },
    play: (mulaw) =>
      send({
        event: "playAudio",
        media: { contentType: "audio/x-mulaw", sampleRate: 8000, payload: Base64.encode(mulaw) }
      }),
    mark: (name) => send({ event: "checkpoint", streamId, name }),
    clear: () => send({ event: "clearAudio", streamId })
  }
}

const make = Effect.fn(function* ({ authId, authToken, publicUrl }: Options) {
  const url = `https://api.plivo.com/v1/Account/${authId}/Call`
  const api = yield* CarrierKit.restApi({ name: "Plivo", url, username: authId, secret: authToken })

  const answer = Effect.fn(function* (host: Carrier.Host, headers: Record<string, string>, body: string) {
    const form = new URLSearchParams(body)
    form.sort()
    const signed = `${publicUrl}?${[...form].flat().join("")}.${headers["x-plivo-signature-v3-nonce"]}`
    const right = Base64.encode(yield* hmac(authToken, signed))
    const signatures = headers["x-plivo-signature-v3"]?.split(",") ?? []
    if (!signatures.some((given) => isSecret(right, given))) return reply(403, "The signature is not right")
    if (!(yield* host.hasRoom)) return reply(503, "There is no room for another call")

    const [carrierCallId, from, to] = ["CallUUID", "From", "To"].map((name) => form.get(name) ?? "")
    const direction = form.get("Direction") === "outbound" ? "outbound" : "inbound"
    // The stream's URL says whose call it is, and proves it to any node.
    const token = yield* seal(authToken, { carrier: "plivo", carrierCallId, direction, from, to, parameters: {} })
    const settings = { bidirectional: true, keepCallAlive: true, contentType: "audio/x-mulaw;rate=8000" }
    const connect = xml("Stream", settings, `${publicUrl.replace(/^http/, "ws")}?call=${token}`)
    // When a stream ends, Plivo goes on to the next, so the call outlives a restart.
    const tries = Array<string>(20).fill(connect + xml("Wait", { length: 1 }))
    return HttpServerResponse.text(xml("Response", {}, [...tries, xml("Speak", {}, apology)]), {
      contentType: "text/xml"
    })
  })

  return Carrier.of({
    id: "plivo",
    route: (host) =>
      Effect.fn(function* (request, upgrade) {
        if (request.method === "POST") return yield* webhook(request, (body) => answer(host, request.headers, body))
        const call = yield* unseal<PhoneCall>(authToken, request.url.split("?call=")[1] ?? "")
        if (call === undefined) return reply(403, "The token is not right")
        return yield* upgrade((socket) => host.serve(socket, (stream) => protocol(call, stream)))
      }),
    isLive: (id) =>
      api("GET", `/${id}/`, { query: { status: "live" } }).pipe(Effect.as(true), orOnStatus([404], false)),
    hangUp: Effect.fn(function* (id, apologises) {
      const speak = api("POST", `/${id}/Speak/`, { json: { text: apology } })
      if (apologises) yield* Effect.ignore(Effect.andThen(speak, Effect.sleep("5 seconds")))
      yield* api("DELETE", `/${id}/`, { retry: true }).pipe(orOnStatus([404], null))
    }),
    keys: { send: (call, digits) => api("POST", `/${call.carrierCallId}/DTMF/`, { json: { digits }, isSecret: true }) }
  })
})

export const PlivoCarrier = CarrierKit.define(make, {
  authId: { env: "PLIVO_AUTH_ID" },
  authToken: { env: "PLIVO_AUTH_TOKEN", is: "secret" },
  publicUrl: { env: "PLIVO_PUBLIC_URL", is: "url" }
})
