import { type Duration, Effect, Predicate, Redacted, Result, Schedule, Schema } from "effect"
import { HttpBody, HttpClient, HttpClientRequest, type UrlParams } from "effect/http"
import { readText, reasonOf } from "#common/http"
import { parseJson } from "#common/json"
import { excerpt, oneLine } from "#common/text"
import { type PhoneError, phoneError } from "../PhoneError.ts"
import { checkWait, within } from "./checks.ts"

const maxBodyBytes = 1024 * 1024

/** The options of a carrier that has a REST API. */
export interface ApiOptions {
  /** Where the API is, if not at the carrier's usual address. */
  readonly url?: string | undefined
  /** For each request to it. Default 5 seconds. */
  readonly timeout?: Duration.Input | undefined
}

export interface RestSettings extends ApiOptions {
  /** For errors. */
  readonly name: string
  readonly url: string
  /** With a `username`, `secret` is its password. Without, it is a bearer token. */
  readonly username?: string
  readonly secret: Redacted.Redacted
  /** Neither secret reaches an error, even if the carrier quotes it. */
  readonly otherSecret?: Redacted.Redacted | undefined
}

export interface RestOptions<A> {
  readonly query?: UrlParams.Input
  /** The body is one of these two. */
  readonly json?: object | undefined
  readonly form?: UrlParams.Input
  /** An answer that does not fit is `OutcomeUnknown`. */
  readonly schema?: Schema.Decoder<A>
  /** Tries twice more after a passing failure. Only for a request that does no harm if it is made twice. */
  readonly retry?: boolean
  /** Set if it holds keys of the keypad, so that the carrier's own words stay out of an error. */
  readonly isSecret?: boolean
}

/** What an error's body says, in the shapes that carriers use. */
const wordsOf = (body: string): string => {
  const json = Result.getOrUndefined(parseJson(body))
  const first = Predicate.hasProperty(json, "errors") && Array.isArray(json.errors) ? json.errors[0] : json
  const error: unknown = Predicate.hasProperty(first, "error") ? first.error : first
  const said = Predicate.isObject(error) ? (error.message ?? error.detail ?? error.title) : error
  return Predicate.isString(said) ? said : body
}

/** Carriers quote the number that they refuse, and an error goes on to logs and spans. */
const withoutNumbers = (words: string) => words.replace(/sips?(:|%3A)\S+|(\+|%2B)?\d([ ().-]{0,2}\d){5,}/gi, "<number>")

const isTransient = ({ reason, status = 0 }: PhoneError) => reason._tag !== "Refused" || status === 429 || status >= 500

/** A client of a carrier's REST API. Every request ends within the timeout, and its errors hold no secret or number. */
export const restApi = Effect.fnUntraced(function* (settings: RestSettings) {
  const { name, otherSecret, secret, timeout, url, username } = settings
  const client = HttpClient.withScope(yield* HttpClient.HttpClient)
  const timeoutMs = yield* checkWait("timeout", timeout ?? "5 seconds", 0.1)
  const [scheme, token] =
    username === undefined
      ? ["Bearer", Redacted.value(secret)]
      : ["Basic", btoa(`${username}:${Redacted.value(secret)}`)]
  const headers = { authorization: `${scheme} ${token}`, accept: "application/json" }
  const secrets = [token, ...[secret, otherSecret ?? secret].map(Redacted.value)]
  const scrub = (text: string) =>
    excerpt(oneLine(secrets.reduce((left, each) => left.replaceAll(each, "<redacted>"), text)), 500)

  return <A = Schema.Json>(
    method: "GET" | "POST" | "DELETE",
    path: string,
    { form, isSecret, json, query, retry, schema }: RestOptions<A> = {}
  ): Effect.Effect<A, PhoneError> =>
    Effect.gen(function* () {
      const sent = form ? HttpBody.urlParams(form) : json && HttpBody.jsonUnsafe(json)
      const request = HttpClientRequest.make(method)(url + path, { headers, urlParams: query, body: sent })
      const response = yield* client.execute(request).pipe(
        // A client that was set up to fail on a bad status still has the response.
        Effect.catchReason("HttpClientError", "StatusCodeError", (reason) => Effect.succeed(reason.response))
      )
      const { status } = response
      const body = yield* Effect.catchReason(
        readText(response.stream, maxBodyBytes),
        "HttpClientError",
        "EmptyBodyError",
        () => Effect.succeed("")
      )
      if (status < 200 || status >= 300) {
        const words = isSecret === true || body === "" ? "" : `: ${withoutNumbers(scrub(wordsOf(body)))}`
        return yield* phoneError("Refused", `${name} answered with HTTP ${status}${words}`, status)
      }
      const answer = Result.getOrNull(parseJson(body))
      if (schema === undefined) return answer as A
      return yield* Effect.mapError(Schema.decodeUnknownEffect(schema)(answer), () =>
        phoneError("OutcomeUnknown", `${name} gave an answer that is not of its API`)
      )
    }).pipe(
      Effect.scoped,
      // The client's span would record the URL, which may hold numbers and keys.
      Effect.provideService(HttpClient.TracerDisabledWhen, () => true),
      Effect.catchTag("HttpClientError", (error) =>
        Effect.fail(phoneError("Unreachable", `Cannot reach ${name}: ${scrub(reasonOf(error))}`))
      ),
      within(timeoutMs, `${name} did not answer`),
      Effect.retry({ while: (error) => retry === true && isTransient(error), times: 2, schedule: Schedule.spaced(250) })
    )
})

export type RestApi = Effect.Success<ReturnType<typeof restApi>>

/** Gives `otherwise` if the carrier answers with one of these statuses. */
export const orOnStatus =
  <B>(statuses: ReadonlyArray<number>, otherwise: B) =>
  <A>(request: Effect.Effect<A, PhoneError>): Effect.Effect<A | B, PhoneError> =>
    Effect.catch(request, (error) => (statuses.includes(error.status ?? 0) ? Effect.succeed(otherwise) : error))

/** Asks until there is an answer. A failure is as no answer, so whoever waits has to set a deadline. */
export const poll = Effect.fnUntraced(function* <A>(everyMs: number, ask: Effect.Effect<A, PhoneError>) {
  for (;;) {
    const answer = yield* Effect.orElseSucceed(Effect.delay(ask, everyMs), () => undefined)
    if (answer !== undefined) return answer
  }
})
