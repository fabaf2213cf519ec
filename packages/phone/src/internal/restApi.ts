import { Duration, Effect, Predicate, Redacted, Result, Schedule, Schema } from "effect"
import { type HttpBody, HttpClient, HttpClientRequest } from "effect/http"
import { readText, reasonOf } from "#common/http"
import { parseJson } from "#common/json"
import { excerpt, oneLine } from "#common/text"
import type { PhoneError } from "../PhoneError.ts"
import { checkWait, phoneError } from "./errors.ts"

const maxBodyBytes = 1024 * 1024

interface Settings {
  readonly name: string
  readonly url: string
  readonly authorization: Redacted.Redacted
  /** What must not reach an error, even if the carrier quotes it. */
  readonly secrets: ReadonlyArray<Redacted.Redacted | undefined>
  readonly timeout: Duration.Input | undefined
}

export interface RestCall {
  readonly query?: Readonly<Record<string, string>>
  readonly body?: HttpBody.HttpBody
  /** Set if it holds keys of the keypad, so that the carrier's own words stay out of an error. */
  readonly isSecret?: boolean
}

export const checkUrl = (name: string, url: string) =>
  typeof url === "string" && /^https?:\/\/[^\s?#@]+$/.test(url) && URL.canParse(url)
    ? Effect.succeed(url.replace(/\/+$/, ""))
    : Effect.fail(phoneError("InvalidConfig", `${name} must be an http:// or https:// URL, with no query or password`))

export const checkSecret = (name: string, secret: Redacted.Redacted) =>
  Redacted.isRedacted(secret) && /^[\x21-\x7e]+$/.test(String(Redacted.value(secret)))
    ? Effect.void
    : Effect.fail(phoneError("InvalidConfig", `${name} must be a Redacted of printable characters, with no spaces`))

export const basic = (user: string, password: Redacted.Redacted): Redacted.Redacted =>
  Redacted.make(`Basic ${btoa(`${user}:${Redacted.value(password)}`)}`)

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

/** For a request that does no harm if it is made twice. */
export const retried = <A>(request: Effect.Effect<A, PhoneError>) =>
  Effect.retry(request, { while: isTransient, times: 2, schedule: Schedule.spaced(250) })

/** A carrier's REST API. Every request ends within the timeout, and gives the answer's JSON, or `null`. */
export const makeRestApi = Effect.fnUntraced(function* ({ authorization, name, ...settings }: Settings) {
  const client = HttpClient.withScope(yield* HttpClient.HttpClient)
  const base = yield* checkUrl("url", settings.url)
  const timeoutMs = yield* checkWait("timeout", settings.timeout ?? "5 seconds", 0.1)
  const secrets = [authorization, ...settings.secrets].flatMap((secret) =>
    secret === undefined ? [] : [Redacted.value(secret).replace(/^\w+ /, "")]
  )
  const scrub = (text: string) =>
    excerpt(oneLine(secrets.reduce((left, secret) => left.replaceAll(secret, "<redacted>"), text)), 500)

  return (
    method: "GET" | "POST" | "DELETE",
    path: string,
    call: RestCall = {}
  ): Effect.Effect<Schema.Json, PhoneError> =>
    Effect.gen(function* () {
      const headers = { authorization: Redacted.value(authorization), accept: "application/json" }
      const request = HttpClientRequest.make(method)(base + path, { headers, urlParams: call.query, body: call.body })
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
      if (status >= 200 && status < 300) return Result.getOrElse(parseJson(body), () => null)
      const words = call.isSecret === true || body === "" ? "" : `: ${withoutNumbers(scrub(wordsOf(body)))}`
      return yield* phoneError("Refused", `${name} answered with HTTP ${status}${words}`, status)
    }).pipe(
      Effect.scoped,
      // The client's span would record the URL, which may hold numbers and keys.
      Effect.provideService(HttpClient.TracerDisabledWhen, () => true),
      Effect.catchTag("HttpClientError", (error) =>
        Effect.fail(phoneError("Unreachable", `Cannot reach ${name}: ${scrub(reasonOf(error))}`))
      ),
      Effect.timeoutOrElse({
        duration: timeoutMs,
        orElse: () =>
          phoneError("Timeout", `${name} did not answer within ${Duration.format(Duration.millis(timeoutMs))}`)
      })
    )
})

export type RestApi = Effect.Success<ReturnType<typeof makeRestApi>>

/** Gives `otherwise` if the carrier answers with one of these statuses. */
export const orOnStatus = <A, B>(
  request: Effect.Effect<A, PhoneError>,
  statuses: ReadonlyArray<number>,
  otherwise: B
) =>
  Effect.catch(request, (error): Effect.Effect<A | B, PhoneError> =>
    statuses.includes(error.status ?? 0) ? Effect.succeed(otherwise) : Effect.fail(error)
  )

/** Asks until there is an answer. A failure is as no answer, so whoever waits has to set a deadline. */
export const poll = Effect.fnUntraced(function* <A>(everyMs: number, ask: Effect.Effect<A | undefined, PhoneError>) {
  for (;;) {
    const answer = yield* Effect.orElseSucceed(Effect.delay(ask, everyMs), () => undefined)
    if (answer !== undefined) return answer
  }
})

/** Reads an answer. One that is not as it should be leaves it open whether the carrier has acted. */
export const reader = <A>(name: string, schema: Schema.Decoder<A>) => {
  const decode = Schema.decodeUnknownResult(schema)
  return (json: Schema.Json): Effect.Effect<A, PhoneError> =>
    Effect.mapError(Effect.fromResult(decode(json)), () =>
      phoneError("OutcomeUnknown", `${name} gave an answer that is not of its API`)
    )
}
