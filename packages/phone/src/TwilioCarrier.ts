/**
 * Phone calls through Twilio: its webhooks, Media Streams and REST API.
 */
import { Config, type Duration, Effect, Layer, Redacted } from "effect"
import type { HttpClient } from "effect/http"
import { makeTwilioWire } from "#bridge/twilioWire"
import { Carrier } from "./Carrier.ts"
import { sorry } from "./internal/apology.ts"
import type { Port } from "./internal/carrier.ts"
import { fromConfig, optional } from "./internal/config.ts"
import { checkNumber } from "./internal/destinations.ts"
import { phoneError } from "./internal/errors.ts"
import { basic, checkSecret, checkUrl, makeRestApi } from "./internal/restApi.ts"
import { isSecret, sign } from "./internal/secrets.ts"
import { makeControl } from "./internal/twilio/control.ts"
import { makeRoutes, usersOwn } from "./internal/twilio/routes.ts"
import { makeSealer } from "./internal/twilio/sealed.ts"
import { answererOf, makeStatuses } from "./internal/twilio/statuses.ts"
import { makeTwiml, own } from "./internal/twilio/twiml.ts"
import type { PhoneCall } from "./Line.ts"
import type { PhoneError } from "./PhoneError.ts"

export interface Options {
  readonly accountSid: string
  readonly authToken: Redacted.Redacted
  /** The `https:` URL at which Twilio reaches `BridgeRoutes.phone`. Signatures are over that. */
  readonly publicUrl: string
  /** One of the account's numbers, to dial from. */
  readonly from?: string | undefined
  /** The secret of the SharedKey, for the requests that Twilio signs with one. */
  readonly sharedKeySecret?: Redacted.Redacted | undefined
  /** What Twilio itself says while no node takes the call, and before an unexpected hang-up. Its voice also reads a summary. */
  readonly speech?:
    | {
        readonly wait?: string | undefined
        readonly sorry?: string | undefined
        readonly voice?: string | undefined
        readonly language?: string | undefined
      }
    | undefined
  /** The REST API. Default `https://api.twilio.com`. */
  readonly url?: string | undefined
  /** For each request to it. Default 5 seconds. */
  readonly timeout?: Duration.Input | undefined
}

const make = Effect.fnUntraced(function* (options: Options) {
  const { accountSid, authToken, sharedKeySecret, speech } = options
  if (!/^AC\w{1,64}$/.test(accountSid)) return yield* phoneError("InvalidConfig", "Twilio's accountSid starts with AC")
  yield* checkSecret("authToken", authToken)
  const publicUrl = yield* checkUrl("publicUrl", options.publicUrl)
  const from = options.from === undefined ? undefined : yield* checkNumber("from", options.from)
  const api = yield* makeRestApi({
    name: "Twilio",
    url: `${yield* checkUrl("url", options.url ?? "https://api.twilio.com")}/2010-04-01/Accounts/${accountSid}`,
    authorization: basic(accountSid, authToken),
    secrets: [authToken, sharedKeySecret],
    timeout: options.timeout
  })
  const twiml = makeTwiml(publicUrl, {
    ...speech,
    wait: speech?.wait ?? "One moment, please.",
    sorry: speech?.sorry ?? sorry
  })

  // A socket's signature is the same for every call, so each stream also brings a token that is its call's alone.
  const tokenOf = (callSid: string) => sign(authToken, `effect-duplex stream ${callSid}`)
  const sealer = yield* makeSealer(authToken)
  const ticketOf = (call: PhoneCall) =>
    Effect.zipWith(tokenOf(call.carrierCallId), sealer.seal(call.parameters), (token, sealed) => ({
      call,
      token,
      sealed
    }))

  const makeWire = ({ connection, onKey, onStop, open, resampler }: Port) =>
    makeTwilioWire(connection, resampler, {
      onKey,
      onStop,
      onStart: ({ callSid = "", parameters: given }) =>
        open({
          call: {
            carrier: "twilio",
            carrierCallId: callSid,
            direction: given[own.direction] === "outbound" ? "outbound" : "inbound",
            from: given[own.from] ?? "",
            to: given[own.to] ?? "",
            parameters: usersOwn(Object.entries(given)),
            answeredBy: answererOf(given[own.answeredBy])
          },
          message: given[own.message],
          isGenuine: Effect.flatMap(tokenOf(callSid), (token) => isSecret(Redacted.make(token), given[own.token]))
        })
    })

  const shared = { twiml, sealer, ticketOf, statuses: makeStatuses() }
  const connect = makeRoutes({ ...shared, publicUrl, secrets: { authToken, sharedKeySecret } })
  return Carrier.of({ id: "twilio", "~parts": { ...makeControl({ ...shared, api, from }), makeWire, connect } })
})

export const layer = (options: Options): Layer.Layer<Carrier, PhoneError, HttpClient.HttpClient> =>
  Layer.effect(Carrier, make(options))

/**
 * `layer`, with what `options` leaves out taken from `Config`: `TWILIO_ACCOUNT_SID`, `TWILIO_AUTH_TOKEN`,
 * `TWILIO_PUBLIC_URL`, `TWILIO_FROM`, `TWILIO_SHARED_KEY_SECRET` and `TWILIO_URL`.
 */
export const layerConfig = (options: Partial<Options> = {}): Layer.Layer<Carrier, PhoneError, HttpClient.HttpClient> =>
  Layer.unwrap(
    Effect.map(
      fromConfig(options, {
        accountSid: Config.String("TWILIO_ACCOUNT_SID"),
        authToken: Config.Redacted("TWILIO_AUTH_TOKEN"),
        publicUrl: Config.String("TWILIO_PUBLIC_URL"),
        from: optional(Config.String("TWILIO_FROM")),
        sharedKeySecret: optional(Config.Redacted("TWILIO_SHARED_KEY_SECRET")),
        url: optional(Config.String("TWILIO_URL"))
      }),
      layer
    )
  )
