import { Clock, Effect, Option, Redacted, Result, Schema } from "effect"
import * as Base64 from "effect/encoding/Base64"
import type { Carrier } from "../../../Carrier.ts"
import { hmac, isSecret, reply, webhook } from "../../../CarrierKit.ts"
import type { PhoneCall } from "../../../Line.ts"
import { phoneError } from "../../../PhoneError.ts"
import { callOf, Incoming } from "./incoming.ts"

/** How far a webhook's timestamp may be from our clock, either way. */
const toleranceSeconds = 300

/** The most signatures that are checked in one webhook. It has two while the secret is being rotated. */
const maxSignatures = 32

/** Far more than come within a signature's life. A call that has a log is not answered twice in any case. */
const rememberedIds = 10_000

const prefix = "whsec_"

const decodeEvent = Schema.decodeUnknownOption(
  Schema.fromJsonString(Schema.Struct({ type: Schema.Unknown, data: Schema.optional(Schema.Unknown) }))
)

/** OpenAI sends a webhook again until it gets a success, so this is not an error. */
const ignore = (why: string) => reply(200, `Ignored: ${why}`)

const keyOf = (secret: string) =>
  secret.startsWith(prefix)
    ? Result.getOrElse(Base64.decode(secret.slice(prefix.length)), () => new Uint8Array())
    : new TextEncoder().encode(secret)

/** Whether OpenAI sent a webhook, and did so lately. */
const isSigned = Effect.fnUntraced(function* (key: Uint8Array, headers: Record<string, string>, body: string) {
  const { "webhook-id": id = "", "webhook-signature": signatures = "", "webhook-timestamp": timestamp = "" } = headers
  const ageSeconds = Math.floor((yield* Clock.currentTimeMillis) / 1000) - Number(timestamp)
  if (id === "" || !/^\d+$/.test(timestamp) || Math.abs(ageSeconds) > toleranceSeconds) return false
  const right = Base64.encode(yield* hmac(key, `${id}.${timestamp}.${body}`))
  return signatures.split(" ", maxSignatures).some((given) => isSecret(right, given.replace(/^v1,/, "")))
})

/** OpenAI's webhook. It is acknowledged at once, and the call is answered beside that. */
export const makeWebhook = Effect.fnUntraced(function* (
  secret: Redacted.Redacted | undefined,
  answer: (call: PhoneCall, host: Carrier.Host) => Effect.Effect<unknown>
) {
  const key = secret && keyOf(Redacted.value(secret))
  if (key?.length === 0) return yield* phoneError("InvalidConfig", `webhookSecret must be base64 after ${prefix}`)
  const seen = new Set<string>()

  const take = Effect.fnUntraced(function* (host: Carrier.Host, headers: Record<string, string>, body: string) {
    if (!key || !(yield* isSigned(key, headers, body))) return reply(403, "The signature is not right, or is old")
    const [id = "", event] = [headers["webhook-id"], Option.getOrUndefined(decodeEvent(body))]
    if (event === undefined) return reply(400, "The webhook is not an event")
    if (event.type !== "realtime.call.incoming") return ignore("it is not a Realtime call")
    if (seen.has(id)) return ignore("it has come before")
    if (!Schema.is(Incoming)(event)) return reply(400, "The webhook has no valid call_id or sip_headers")
    if (seen.add(id).size > rememberedIds) seen.delete(seen.values().next().value ?? "")
    yield* answer(callOf(event.data.call_id, event.data.sip_headers ?? []), host)
    return reply(200, "Taken")
  })

  const route: Carrier["Service"]["route"] = (host) => (request) =>
    request.method === "POST"
      ? webhook(request, (body) => take(host, request.headers, body))
      : Effect.succeed(reply(405, "This takes only OpenAI's webhooks"))
  return route
})
