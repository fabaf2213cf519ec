import { Duration, Effect, Option, Predicate, Redacted, Result, Schema } from "effect"
import { oneLine } from "#common/text"
import { type PhoneError, phoneError } from "../PhoneError.ts"

export const checker = <A>(
  what: string,
  schema: Schema.Decoder<A>,
  reason: "InvalidInput" | "InvalidConfig" = "InvalidInput"
) => {
  const decode = Schema.decodeUnknownResult(schema)
  return (value: unknown): Effect.Effect<A, PhoneError> =>
    Effect.fromResult(
      Result.mapError(decode(value), (error) => phoneError(reason, `Invalid ${what}: ${oneLine(error.message)}`))
    )
}

/** A duration in milliseconds, from `leastSeconds` to 10 minutes. */
export const checkWait = (name: string, value: Duration.Input, leastSeconds: number) => {
  const ms = Option.match(Duration.fromInput(value), { onNone: () => 0, onSome: Duration.toMillis })
  return ms >= leastSeconds * 1000 && ms <= 600_000
    ? Effect.succeed(ms)
    : Effect.fail(phoneError("InvalidInput", `${name} must be a duration from ${leastSeconds} seconds to 10 minutes`))
}

/** Fails as `Timeout`, with `what` did not happen in time. */
export const within = (ms: number, what: string) =>
  Effect.timeoutOrElse({
    duration: ms,
    orElse: () => phoneError("Timeout", `${what} within ${Duration.format(Duration.millis(ms))}`)
  })

/** Words to be spoken. */
export const Words = (maxLength: number) =>
  Schema.String.check(
    Schema.isMaxLength(maxLength),
    Schema.makeFilter((text) => text.trim() !== "" || "it is blank")
  )

/** A call's own parameters. They have to fit in a carrier's URLs and markup, and in a PBX's variables. */
export const Parameters = Schema.Record(Schema.String, Schema.String.check(Schema.isMaxLength(400))).check(
  Schema.makeFilter((given) => {
    const entries = Object.entries(given)
    if (entries.some(([name]) => !/^[A-Za-z]\w{0,63}$/.test(name))) return "a name has 1 to 64 letters, digits or _"
    if (entries.some(([, value]) => /\p{Cc}|\p{Cs}/u.test(value))) return "a value has a control character"
    const fits = entries.length <= 16 && new URLSearchParams(entries).toString().length <= 1000
    return fits || "there may be 16, which take 1000 characters as a URL's query"
  })
)

/** Fails unless these can be a call's `parameters`. */
export const checkParameters = checker("parameters", Parameters)

/** No character here means anything in TwiML, a URL's query, a SIP header or a dial string. */
const destination = /^(\+?\d{2,20}|sips?:[\w.+-]{1,64}@[A-Za-z\d.-]{1,253}(:\d{1,5})?(;transport=(tcp|tls|udp))?)$/

/** A number as people write it loses its spaces, brackets, dots and hyphens. */
export const tidy = (given: string) => (/^sips?:/.test(given) ? given : given.replace(/^tel:|[ ().-]/g, ""))

const likeANumber = "a number such as +15550100, or an address such as sip:desk@example.com"

export const checkNumber = (name: string, given: unknown): Effect.Effect<string, PhoneError> =>
  Predicate.isString(given) && destination.test(tidy(given))
    ? Effect.succeed(tidy(given))
    : phoneError("InvalidInput", `${name} must be ${likeANumber}`)

export const checkUrl = (name: string, url: unknown): Effect.Effect<string, PhoneError> =>
  Predicate.isString(url) && /^https?:\/\/[^\s?#@]+$/.test(url) && URL.canParse(url)
    ? Effect.succeed(url.replace(/\/+$/, ""))
    : phoneError("InvalidConfig", `${name} must be an http:// or https:// URL, with no query or password`)

export const checkSecret = (name: string, secret: unknown): Effect.Effect<unknown, PhoneError> =>
  Redacted.isRedacted(secret) && /^[\x21-\x7e]+$/.test(String(Redacted.value(secret)))
    ? Effect.succeed(secret)
    : phoneError("InvalidConfig", `${name} must be a Redacted of printable characters, with no spaces`)
