import { Duration, Effect, Option, Result, Schema } from "effect"
import { oneLine } from "#common/text"
import { PhoneError } from "../PhoneError.ts"

export const phoneError = (_tag: PhoneError["reason"]["_tag"], message: string, status?: number) =>
  new PhoneError({ reason: { _tag } as PhoneError["reason"], message, status })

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

/** Words to be spoken. */
export const Words = (maxLength: number) =>
  Schema.String.check(
    Schema.isMaxLength(maxLength),
    Schema.makeFilter((text) => text.trim() !== "" || "it is blank")
  )
