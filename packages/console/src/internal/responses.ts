import { Effect, Predicate, Schema } from "effect"
import * as HttpServerResponse from "effect/http/HttpServerResponse"
import { messageOf, oneLine } from "#common/text"

/** For every response. Recordings are private, and what callers said is only ever text. */
export const headers = {
  "content-security-policy":
    "default-src 'self'; script-src 'self' blob:; style-src 'self' 'unsafe-inline'; img-src data:; frame-ancestors 'none'; base-uri 'none'; form-action 'self'",
  "x-content-type-options": "nosniff",
  "referrer-policy": "no-referrer",
  "cross-origin-resource-policy": "same-origin",
  "cache-control": "no-store"
}

export const refuse = (status: number, why: string) => HttpServerResponse.text(`${why}\n`, { status, headers })

const statuses: Readonly<Record<string, number>> = {
  NotFound: 404,
  InvalidId: 404,
  InvalidInput: 400,
  RequestParseError: 400,
  Invalid: 409,
  Ended: 409,
  NoAudio: 409,
  Empty: 409
}

export const failure = (error: unknown) => {
  const reason =
    Predicate.hasProperty(error, "reason") && Predicate.hasProperty(error.reason, "_tag")
      ? String(error.reason._tag)
      : ""
  const status = Schema.isSchemaError(error) ? 400 : (statuses[reason] ?? 500)
  return Effect.succeed(HttpServerResponse.jsonUnsafe({ message: oneLine(messageOf(error)) }, { status }))
}
