/**
 * Calls whose audio OpenAI has, by SIP or WebRTC. The session attaches at the side, to run the tools and keep the log.
 */
import { Effect, type Redacted, Schema } from "effect"
import type { Session } from "effect-duplex"
import { Carrier } from "./Carrier.ts"
import { type ApiOptions, checkParameters, define, restApi } from "./CarrierKit.ts"
import { makeControl } from "./internal/carriers/openAi/control.ts"
import { CallId, callOf } from "./internal/carriers/openAi/incoming.ts"
import { makeWebhook } from "./internal/carriers/openAi/webhook.ts"
import { Phone } from "./Phone.ts"
import { type PhoneError, phoneError } from "./PhoneError.ts"

export interface Options extends ApiOptions {
  /** For accepting, transferring and hanging up. The `VoiceProvider` attaches with its own. */
  readonly apiKey: Redacted.Redacted
  /** The webhook's signing secret, which starts with `whsec_`. Without it, every webhook is refused. */
  readonly webhookSecret?: Redacted.Redacted | undefined
}

const make = Effect.fnUntraced(function* ({ apiKey, timeout, url, webhookSecret }: Options) {
  const api = yield* restApi({ name: "OpenAI", url: url ?? "https://api.openai.com/v1", secret: apiKey, timeout })
  const { answer, control } = yield* makeControl(api)
  return Carrier.of({ id: "openai", route: yield* makeWebhook(webhookSecret, answer), ...control })
})

/**
 * `channel` is for `Server.layer`, and `layer` for `Phone.layer`. With `Config`, the options default to these variables.
 * The provider has to be `OpenAiRealtime`.
 */
export const { channel, channelConfig, layer, layerConfig } = define(make, {
  apiKey: { env: "OPENAI_API_KEY", is: "secret" },
  webhookSecret: { env: "OPENAI_WEBHOOK_SECRET", is: "secret", optional: true },
  url: { env: "OPENAI_BASE_URL", is: "url", optional: true }
})

/**
 * Puts the phone's agent on a call that is under way, such as a browser's. If the call has a log, that is resumed, also
 * from a node that still runs, and the log's `parameters` hold. The session belongs to the `Phone`.
 */
export const attach = Effect.fnUntraced(function* (
  callId: string,
  options?: { readonly parameters?: Readonly<Record<string, string>> | undefined }
): Effect.fn.Return<Session.Session, PhoneError, Phone> {
  if (!Schema.is(CallId)(callId)) {
    return yield* phoneError("InvalidInput", "A call id is 1 to 100 letters, digits, - or _")
  }
  const parameters = yield* checkParameters(options?.parameters ?? {})
  return yield* (yield* Phone).attach({ ...callOf(callId, []), parameters })
})
