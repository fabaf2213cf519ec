import { Effect, type Redacted, Schema } from "effect"
import type { Carrier } from "../../../Carrier.ts"
import { isSecret, jsonFrames } from "../../../CarrierKit.ts"
import { events, Id, playerOn, wrongFormat } from "../twilioFrames.ts"
import { answererOf } from "./statuses.ts"
import { own, tokenOf, usersOwn } from "./twiml.ts"

const { Finite, String, Struct, optional } = Schema

const readFrame = jsonFrames({
  ...events,
  start: {
    start: Struct({
      streamSid: Id,
      callSid: optional(Id),
      customParameters: optional(Schema.Record(String, String)),
      mediaFormat: optional(Struct({ encoding: String, sampleRate: Finite, channels: Finite }))
    })
  }
})

/** A frame of the caller's audio as Twilio writes it, with only plain strings. Matching it costs less than parsing it. */
const usualAudio =
  /^\{"event":"media",(?:"(?:sequenceNumber|streamSid)":"\w*",){0,2}"media":\{"track":"inbound",(?:"(?:chunk|timestamp)":"\w*",){0,2}"payload":"[\w+/=]*"\}(?:,"streamSid":"\w*")?\}$/

/** A group in `usualAudio` would allocate a match for each frame. */
const payloadOf = (frame: string) => {
  const from = frame.indexOf('payload":"') + 'payload":"'.length
  return frame.slice(from, frame.indexOf('"', from))
}

const usualMark = /^\{"event":"mark",(?:"(?:sequenceNumber|streamSid)":"\w*",){0,2}"mark":\{"name":"(\w*)"\}\}$/

/** Twilio's Media Streams. What is known of a call comes back in the parameters that our TwiML gave its stream. */
export const twilioProtocol = (authToken: Redacted.Redacted, stream: Carrier.Stream): Carrier.Protocol => {
  const address = { streamSid: "" }
  return {
    ...playerOn(stream, address),
    receive(data) {
      if (typeof data === "string" && usualAudio.test(data)) return stream.audio(payloadOf(data))
      const mark = typeof data === "string" ? usualMark.exec(data)?.[1] : undefined
      if (mark !== undefined) return stream.played(mark)
      const frame = readFrame(data, stream.report)
      if (frame?.event === "media" && frame.media.track !== "outbound") return stream.audio(frame.media.payload)
      if (frame?.event === "mark") return stream.played(frame.mark.name)
      if (frame?.event === "dtmf") return stream.key(frame.dtmf.digit)
      if (frame?.event === "stop") return stream.stop()
      if (frame?.event !== "start") return
      const { callSid = "", customParameters: given = {}, mediaFormat: format, streamSid } = frame.start
      if (format && (format.encoding !== "audio/x-mulaw" || format.sampleRate !== 8000 || format.channels !== 1)) {
        return stream.refuse(wrongFormat)
      }
      const call = {
        carrier: "twilio",
        carrierCallId: callSid,
        direction: given[own.direction] === "outbound" ? "outbound" : "inbound",
        from: given[own.from] ?? "",
        to: given[own.to] ?? "",
        parameters: usersOwn(Object.entries(given)),
        answeredBy: answererOf(given[own.answeredBy])
      } as const
      const isGenuine = Effect.map(tokenOf(authToken, callSid), (token) => isSecret(token, given[own.token]))
      if (stream.start(call, isGenuine, given[own.message])) address.streamSid = streamSid
    }
  }
}
