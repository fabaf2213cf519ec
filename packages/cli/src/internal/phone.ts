import { Effect } from "effect"
import { AsteriskCarrier, type PhoneChannelOptions, TelnyxCarrier, TwilioCarrier } from "effect-duplex/phone"
import { refuse } from "./terminal.ts"
import type { Given } from "./usage.ts"

/** The channel of the carrier that the flags name. Its keys and addresses come from the environment. */
export const carrierOf = Effect.fnUntraced(function* (
  { carrier, publicUrl }: Pick<Given<"dial">, "carrier" | "publicUrl">,
  options?: PhoneChannelOptions
) {
  if (publicUrl !== undefined && !/^https?:\/\/[^\s?#]+$/.test(publicUrl)) {
    return yield* refuse("--public-url takes an https:// URL with no query")
  }
  if (carrier === "asterisk") return AsteriskCarrier.channelConfig(options)
  if (carrier === "telnyx") return TelnyxCarrier.channelConfig(options)
  if (publicUrl === undefined) return yield* refuse("--carrier twilio needs --public-url")
  return TwilioCarrier.channelConfig({ ...options, publicUrl: `${publicUrl.replace(/\/$/, "")}/phone` })
})
