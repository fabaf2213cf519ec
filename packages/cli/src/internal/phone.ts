import { Effect } from "effect"
import { AsteriskCarrier, TelnyxCarrier, TwilioCarrier } from "effect-duplex/phone"
import { CommandError } from "./terminal.ts"
import type { Given } from "./usage.ts"

/** The carrier that the flags name. Its keys and addresses come from the environment. */
export const carrierOf = Effect.fnUntraced(function* ({
  carrier,
  publicUrl
}: Pick<Given<"dial">, "carrier" | "publicUrl">) {
  if (publicUrl !== undefined && !/^https?:\/\/[^\s?#]+$/.test(publicUrl)) {
    return yield* new CommandError({ message: "--public-url takes an https:// URL with no query" })
  }
  if (carrier === "asterisk") return AsteriskCarrier.layerConfig()
  if (carrier === "telnyx") return TelnyxCarrier.layerConfig()
  if (publicUrl === undefined) return yield* new CommandError({ message: "--carrier twilio needs --public-url" })
  return TwilioCarrier.layerConfig({ publicUrl: `${publicUrl.replace(/\/$/, "")}/phone` })
})
