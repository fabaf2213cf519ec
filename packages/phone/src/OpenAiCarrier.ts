/**
 * Calls whose audio OpenAI has, by SIP or WebRTC. The session attaches at the side, to run the tools and keep the log.
 */
import { Config, type Duration, Effect, Layer, Redacted } from "effect"
import type { Session } from "effect-duplex"
import type { HttpClient } from "effect/http"
import { withPrivateSpans } from "#common/spans"
import { Carrier } from "./Carrier.ts"
import { fromConfig, optional } from "./internal/config.ts"
import { checker } from "./internal/errors.ts"
import { makeControl } from "./internal/openAi/control.ts"
import { CallId, callOf } from "./internal/openAi/incoming.ts"
import { makeSignatureCheck } from "./internal/openAi/signature.ts"
import { makeWebhook } from "./internal/openAi/webhook.ts"
import { Parameters } from "./internal/parameters.ts"
import { checkSecret, makeRestApi } from "./internal/restApi.ts"
import { Phone } from "./Phone.ts"
import type { PhoneError } from "./PhoneError.ts"

export interface Options {
  /** For accepting, transferring and hanging up. The `VoiceProvider` attaches with its own. */
  readonly apiKey: Redacted.Redacted
  /** The webhook's signing secret, which starts with `whsec_`. Without it, every webhook is refused. */
  readonly webhookSecret?: Redacted.Redacted | undefined
  /** The REST API. Default `https://api.openai.com/v1`. */
  readonly url?: string | undefined
  /** For each request to it. Default 5 seconds. */
  readonly timeout?: Duration.Input | undefined
}

const make = Effect.fnUntraced(function* ({ apiKey, timeout, url, webhookSecret }: Options) {
  yield* checkSecret("apiKey", apiKey)
  const isSigned = yield* makeSignatureCheck(webhookSecret)
  const api = yield* makeRestApi({
    name: "OpenAI",
    url: url ?? "https://api.openai.com/v1",
    authorization: Redacted.make(`Bearer ${Redacted.value(apiKey)}`),
    secrets: [],
    timeout
  })
  const { answer, control } = yield* makeControl(api)
  return Carrier.of({ id: "openai", "~parts": { ...control, connect: makeWebhook(isSigned, answer) } })
})

/** The `Phone` that uses it needs `OpenAiRealtime` as its provider. */
export const layer = (options: Options): Layer.Layer<Carrier, PhoneError, HttpClient.HttpClient> =>
  Layer.effect(Carrier, make(options))

/**
 * `layer`, with what `options` leaves out taken from `Config`: `OPENAI_API_KEY`, `OPENAI_WEBHOOK_SECRET` and
 * `OPENAI_BASE_URL`.
 */
export const layerConfig = (options: Partial<Options> = {}): Layer.Layer<Carrier, PhoneError, HttpClient.HttpClient> =>
  Layer.unwrap(
    Effect.map(
      fromConfig(options, {
        apiKey: Config.Redacted("OPENAI_API_KEY"),
        webhookSecret: optional(Config.Redacted("OPENAI_WEBHOOK_SECRET")),
        url: optional(Config.String("OPENAI_BASE_URL"))
      }),
      layer
    )
  )

const checkId = checker("call id", CallId)
const checkParameters = checker("parameters", Parameters)

/**
 * Puts the phone's agent on a call that is under way, such as a browser's. If the call has a log, that is resumed, also
 * from a node that still runs, and the log's `parameters` hold. The session belongs to the `Phone`.
 */
export const attach = Effect.fnUntraced(
  function* (
    callId: string,
    options?: { readonly parameters?: Readonly<Record<string, string>> | undefined }
  ): Effect.fn.Return<Session.Session, PhoneError, Phone> {
    const call = {
      ...callOf(yield* checkId(callId), []),
      parameters: yield* checkParameters(options?.parameters ?? {})
    }
    return yield* (yield* Phone)["~attach"](call)
  },
  Effect.withSpan("OpenAiCarrier.attach"),
  withPrivateSpans
)
