/**
 * The engines' errors. None keeps a cause, since the causes of HTTP and socket errors hold the request and its key.
 */
import { Predicate, Redacted, Result } from "effect"
import type { SocketRequest } from "effect-duplex"
import { ProviderError } from "effect-duplex/protocol"
import { parseJson } from "#common/json"
import { excerpt, oneLine } from "#common/text"
import { isLastingStatus } from "#providers/failures"
import { isFinal } from "#providers/realtime/errors"
import { makeScrubber, type Scrubber } from "#providers/secrets"

const maxCodeBytes = 200
const maxMessageBytes = 1000
/** A segment of a URL's path that is this long is taken for a key. */
const keyInPath = /[^/]{20,}/g

/** Takes a request's keys out of text, including one that a gateway takes in its path. */
export const scrubberFor = (request: SocketRequest): Scrubber =>
  makeScrubber(request, new URL(Redacted.value(request.url)).pathname.match(keyInPath) ?? [])

/** Text from elsewhere must have been scrubbed already: the cut could leave half a key, which no scrubber finds. */
export const failure = (_tag: ProviderError["reason"]["_tag"], code: string, message: string) =>
  new ProviderError({
    reason: { _tag },
    code: excerpt(code, maxCodeBytes),
    message: oneLine(excerpt(message, maxMessageBytes))
  })

/** Where OpenAI, Deepgram, Cartesia and FastAPI servers put the parts of an error, in order of preference. */
const codeFields = ["code", "err_code", "error_code", "variant"]
const messageFields = ["err_msg", "description", "message", "error", "detail"]

/** The code and message in an error body. They are at its top, or inside `error` or `detail`. */
const readBody = (body: string) => {
  const parsed = Result.getOrUndefined(parseJson(body))
  const top = Predicate.isObject(parsed) ? parsed : {}
  const inner = top.error ?? top.detail
  const fields = Predicate.isObject(inner) ? inner : top
  const first = (names: ReadonlyArray<string>) =>
    names
      .map((name) => fields[name])
      .filter(Predicate.isString)
      .find((text) => text !== "")
  return { code: first(codeFields), type: first(["type"]), message: first(messageFields) ?? body }
}

/**
 * An error that the vendor reported, in an HTTP response or in a frame. It is lasting if its status says so, or its
 * code does: a spent quota comes with the same status as a rate limit.
 */
export const vendorError = (
  summary: string,
  { body, status }: { readonly status?: number | undefined; readonly body: string },
  scrub: Scrubber
) => {
  const { code, message, type } = readBody(body)
  const lasting = isLastingStatus(status) || isFinal(`${code} ${type}`) || code === "quota_exceeded"
  return failure(
    lasting ? "Refused" : "ConnectFailed",
    scrub(code ?? (status === undefined ? "vendor_error" : `http_${status}`)),
    scrub(message.trim() === "" ? summary : `${summary}: ${message}`)
  )
}
