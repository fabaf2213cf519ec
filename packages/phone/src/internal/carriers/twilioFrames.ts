/**
 * The frames of Twilio's Media Streams that Telnyx has too.
 */
import { Schema } from "effect"
import * as Base64 from "effect/encoding/Base64"
import type { Carrier } from "../../Carrier.ts"

const { String, Struct, optional } = Schema

export const Id = String.check(Schema.isMaxLength(256))

export const events = {
  media: { media: Struct({ payload: String, track: optional(String), chunk: optional(Schema.Unknown) }) },
  mark: { mark: Struct({ name: String }) },
  dtmf: { dtmf: Struct({ digit: String }) },
  stop: {}
}

export const wrongFormat = "the audio is not mono mu-law at 8000 Hz"

/** `address` is what each of our frames has to carry. It is read when the first is sent. */
export const playerOn = (stream: Carrier.Stream, address?: object): Omit<Carrier.Protocol, "receive"> => {
  let fields: string | undefined
  // By hand, since base64 has nothing to escape, and looking for that is most of what a frame would cost.
  const send = (event: string, rest = "") => {
    fields ??= address === undefined ? "" : `,${JSON.stringify(address).slice(1, -1)}`
    stream.send(`{"event":"${event}"${fields}${rest}}`)
  }
  return {
    play: (mulaw) => send("media", `,"media":{"payload":"${Base64.encode(mulaw)}"}`),
    mark: (name) => send("mark", `,"mark":{"name":${JSON.stringify(name)}}`),
    clear: () => send("clear")
  }
}
