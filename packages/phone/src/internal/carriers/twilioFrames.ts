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

/** `address` is what each of our frames has to carry. */
export const playerOn = (stream: Carrier.Stream, address?: object): Omit<Carrier.Protocol, "receive"> => {
  const send = (event: string, fields?: object) => stream.send(JSON.stringify({ event, ...address, ...fields }))
  return {
    // Base64 has nothing to escape, and looking for that is most of what making the frame would cost.
    play: (mulaw) =>
      stream.send(
        `${JSON.stringify({ event: "media", ...address }).slice(0, -1)},"media":{"payload":"${Base64.encode(mulaw)}"}}`
      ),
    mark: (name) => send("mark", { mark: { name } }),
    clear: () => send("clear")
  }
}
