// Plivo's side of a call.
import { createHmac } from "node:crypto"
import { Redacted } from "effect"
import type { CarrierMock } from "effect-duplex/testkit"
import { PlivoCarrier } from "./carrier.ts"

export const publicUrl = "https://voice.example.com/phone"

const frame = (event: string, fields: object) => JSON.stringify({ event, ...fields })

export const plivo = {
  layer: (secret) => PlivoCarrier.layer({ authId: "MA1", authToken: Redacted.make(secret), publicUrl }),
  webhook({ carrierCallId, from, to }, secret) {
    const signed = `${publicUrl}?CallUUID${carrierCallId}DirectioninboundFrom${from}To${to}.4711`
    const signature = createHmac("sha256", secret).update(signed).digest("base64")
    return new Request(publicUrl, {
      method: "POST",
      headers: { "x-plivo-signature-v3": signature, "x-plivo-signature-v3-nonce": "4711" },
      body: new URLSearchParams({ To: to, From: from, CallUUID: carrierCallId, Direction: "inbound" })
    })
  },
  api({ method }, call) {
    if (!call.isLive) return new Response(null, { status: 404 })
    call.isLive = method !== "DELETE"
    return Response.json({})
  },
  stream: {
    open: ({ carrierCallId }, _, answer) => [
      new Request(/wss:[^<]+/.exec(answer)?.[0] ?? publicUrl),
      frame("start", { start: { callId: carrierCallId, streamId: "stream-1" } })
    ],
    audio: (mulaw) => frame("media", { media: { payload: Buffer.from(mulaw).toString("base64") } }),
    key: (digit) => frame("dtmf", { dtmf: { digit } }),
    played: (name) => frame("playedStream", { name }),
    read(text) {
      const { event, media, name, streamId } = JSON.parse(String(text))
      if (event === "playAudio") return { audio: Buffer.from(media.payload, "base64") }
      if (streamId !== "stream-1") return {}
      return event === "checkpoint" ? { mark: name } : { clear: event === "clearAudio" }
    }
  }
} satisfies CarrierMock
