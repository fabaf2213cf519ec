import { Result, Schema } from "effect"
import type { Resampler } from "effect-duplex/audio"
import { phoneSampleRate } from "./markedPlayout.ts"
import { type Dialect, Id, makeMediaStream, refuseFormat } from "./mediaStream.ts"
import type { Connection } from "./wire.ts"

const { String, Struct, optional } = Schema

const decodeStart = Schema.decodeUnknownResult(
  Struct({
    start: Struct({
      streamSid: Id,
      callSid: optional(Id),
      accountSid: optional(Id),
      customParameters: optional(Schema.Record(String, String)),
      mediaFormat: optional(Struct({ encoding: String, sampleRate: Schema.Finite, channels: Schema.Finite }))
    })
  })
)

/** What Twilio's `start` frame says of its call. */
export interface StreamStart {
  readonly streamSid: string
  readonly callSid?: string | undefined
  readonly accountSid?: string | undefined
  /** Those of the TwiML. */
  readonly parameters: Readonly<Record<string, string>>
}

/** `onStart` says whether the stream was taken. */
export const makeTwilioWire = (
  connection: Omit<Connection<never>, "open">,
  resampler: Resampler["Service"],
  { onStart, ...handlers }: Pick<Dialect, "onKey" | "onStop"> & { readonly onStart: (start: StreamStart) => boolean }
) => {
  let address = { streamSid: "" }
  return makeMediaStream(connection, resampler, {
    ...handlers,
    name: "Twilio",
    address: () => address,
    onOther(event, frame) {
      if (event !== "start") return undefined
      const decoded = decodeStart(frame)
      if (Result.isFailure(decoded)) return decoded.failure.message
      const { customParameters: parameters = {}, mediaFormat: format, ...ids } = decoded.success.start
      const isPlayable =
        format === undefined ||
        (format.encoding === "audio/x-mulaw" && format.sampleRate === phoneSampleRate && format.channels === 1)
      if (!isPlayable) return refuseFormat(connection)
      if (onStart({ ...ids, parameters })) address = { streamSid: ids.streamSid }
      return undefined
    }
  })
}
