import { Predicate, Redacted, Result, type Schema } from "effect"
import type { ProviderEvent, SocketRequest } from "effect-duplex"
import { ProviderError } from "effect-duplex/protocol"
import { parseJson } from "#common/json"
import { reveal } from "#common/text"

/** Shorter values would match ordinary words. */
const shortest = 8

export type Scrubber = (text: string) => string

/** Takes a request's keys, and any `others`, out of text. Vendors and proxies quote them in their errors. */
export const makeScrubber = (request: SocketRequest, others: ReadonlyArray<string> = []): Scrubber => {
  const url = new URL(Redacted.value(request.url))
  const inQuery = [...url.searchParams].flatMap(([name, value]) =>
    /key|token|secret|sig|auth/i.test(name) ? [value] : []
  )
  const inHeaders = Object.entries(request.headers ?? {}).flatMap(([name, value]) =>
    Redacted.isRedacted(value) || /key|token|secret|auth|cookie/i.test(name) ? [value] : []
  )
  const inProtocols = (request.protocols ?? []).filter(Redacted.isRedacted)
  const secrets = [request.apiKey ?? "", url.password, ...inQuery, ...inHeaders, ...others, ...inProtocols]
    .map((secret) => String(reveal(secret)))
    .flatMap((secret) => [secret, secret.replace(/^\w+ /, ""), encodeURIComponent(secret)])
    .filter((secret) => secret.length >= shortest)

  return (text) => secrets.reduce((scrubbed, secret) => scrubbed.replaceAll(secret, "<redacted>"), text)
}

export const scrubEvent = (value: ProviderEvent, scrub: Scrubber): ProviderEvent => {
  switch (value.type) {
    case "provider.error":
      return { ...value, message: scrub(value.message), code: value.code && scrub(value.code) }
    case "provider.closed":
      return { ...value, reason: scrub(value.reason) }
    case "provider.diagnostic":
      return {
        ...value,
        diagnostic: JSON.parse(JSON.stringify(value.diagnostic), (_, item) =>
          Predicate.isString(item) ? scrub(item) : item
        )
      }
    default:
      return "error" in value && value.error !== undefined ? { ...value, error: scrub(value.error) } : value
  }
}

export const scrubError = ({ code, message, reason }: ProviderError, scrub: Scrubber) =>
  new ProviderError({ reason, code, message: scrub(message) })

/** The fields of a frame that hold a credential: a hosted tool's, its URL included, or what resumes a conversation. */
const secretField =
  /^(authorization|headers|api_?key|client_secret|access_?token|server_url|(new_?)?handle|conversation_id)$/i

/** The credentials in a frame of ours, which a vendor may quote. */
export const secretsIn = (value: unknown, isSecret = false): ReadonlyArray<string> => {
  if (Predicate.isString(value)) return isSecret ? [value] : []
  if (!Predicate.isObjectOrArray(value)) return []
  return Object.entries(value).flatMap(([name, item]) => secretsIn(item, isSecret || secretField.test(name)))
}

/** 33 bytes of silence, which keep a frame valid. */
const noMedia = "A".repeat(44)

/** A frame that may be shown to anyone who may read the conversation: it has no keys, audio or images. */
export const presentable = (text: string, scrub: Scrubber): Schema.Json => {
  const clean = (value: Schema.Json, depth: number): Schema.Json => {
    if (Predicate.isString(value)) {
      return value.startsWith("data:") && value.includes(";base64,") ? `data:;base64,${noMedia}` : scrub(value)
    }
    if (!Predicate.isObjectOrArray(value)) return value
    if (depth > 64) return "<too deep>"
    if (Array.isArray(value)) return (value as Schema.JsonArray).map((item) => clean(item, depth + 1))
    const fields = value as Schema.JsonObject
    const isSound = Predicate.isString(fields.type) && /audio(?!.*transcri)/.test(fields.type)
    // The key may be part of a card's number.
    const isKeyPress = Predicate.isString(fields.type) && fields.type.includes("dtmf")
    const isMedia = (name: string) =>
      name === "audio" || (name === "delta" && isSound) || (name === "data" && (isSound || !("type" in fields)))
    return Object.fromEntries(
      Object.entries(fields).map(([name, item]) => {
        if (secretField.test(name) && item) return [name, "<redacted>"]
        if (name === "event" && isKeyPress) return [name, "<redacted>"]
        if (name === "conversation" && Predicate.isObject(item)) return [name, { id: "<redacted>" }]
        return [name, Predicate.isString(item) && isMedia(name) ? noMedia : clean(item, depth + 1)]
      })
    )
  }
  return clean(
    Result.getOrElse(parseJson(text), () => `<${text.length} characters that are not JSON>`),
    0
  )
}
