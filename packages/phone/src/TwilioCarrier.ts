/**
 * Phone calls through Twilio: its webhooks, Media Streams and REST API.
 */
import { Effect, type Redacted } from "effect"
import { Carrier } from "./Carrier.ts"
import * as CarrierKit from "./CarrierKit.ts"
import { makeControl } from "./internal/carriers/twilio/control.ts"
import { makeRoute } from "./internal/carriers/twilio/route.ts"
import { makeStatuses } from "./internal/carriers/twilio/statuses.ts"
import { makeTwiml } from "./internal/carriers/twilio/twiml.ts"
import { phoneError } from "./PhoneError.ts"

export interface Options extends CarrierKit.ApiOptions {
  readonly accountSid: string
  readonly authToken: Redacted.Redacted
  /** The whole `https:` URL at which Twilio reaches the channel, such as `https://example.com/phone`. It is signed. */
  readonly publicUrl: string
  /** One of the account's numbers, to dial from. */
  readonly from?: string | undefined
  /** The secret of the SharedKey, for the requests that Twilio signs with one. */
  readonly sharedKeySecret?: Redacted.Redacted | undefined
  /** What Twilio itself says while no node takes the call, and before an unexpected hang-up. Its voice also reads a summary. */
  readonly speech?: { readonly [Key in "wait" | "sorry" | "voice" | "language"]?: string | undefined } | undefined
}

const make = Effect.fnUntraced(function* (options: Options) {
  const { accountSid, authToken, timeout, url = "https://api.twilio.com" } = options
  if (!/^AC\w{1,64}$/.test(accountSid)) return yield* phoneError("InvalidConfig", "Twilio's accountSid starts with AC")
  const api = yield* CarrierKit.restApi({
    name: "Twilio",
    url: `${url}/2010-04-01/Accounts/${accountSid}`,
    username: accountSid,
    secret: authToken,
    otherSecret: options.sharedKeySecret,
    timeout
  })
  const [twiml, statuses] = [makeTwiml(options), makeStatuses()]
  const route = makeRoute(options, twiml, statuses)
  return Carrier.of({ id: "twilio", route, ...makeControl(options, twiml, statuses, api) })
})

/** `channel` is for `Server.layer`, and `layer` for `Phone.layer`. With `Config`, the options default to these variables. */
export const { channel, channelConfig, layer, layerConfig } = CarrierKit.define(make, {
  accountSid: { env: "TWILIO_ACCOUNT_SID" },
  authToken: { env: "TWILIO_AUTH_TOKEN", is: "secret" },
  publicUrl: { env: "TWILIO_PUBLIC_URL", is: "url" },
  from: { env: "TWILIO_FROM", is: "number", optional: true },
  sharedKeySecret: { env: "TWILIO_SHARED_KEY_SECRET", is: "secret", optional: true },
  url: { env: "TWILIO_URL", is: "url", optional: true }
})
