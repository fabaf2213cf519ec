import { Predicate, Redacted } from "effect"
import type { ProviderEvent, SocketRequest } from "effect-duplex"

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
  const secrets = [
    request.apiKey,
    url.password,
    ...inQuery,
    ...inHeaders,
    ...others,
    ...(request.protocols ?? []).filter(Redacted.isRedacted)
  ]
    .map((secret) =>
      Predicate.isString(secret) || secret === undefined ? (secret ?? "") : String(Redacted.value(secret))
    )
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
