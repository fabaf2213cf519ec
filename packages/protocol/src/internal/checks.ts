import { Duration, Effect, Option, Result, Schema } from "effect"
import { ProviderError, SessionError } from "../Errors.ts"
import { oneLine } from "#common/text"

export const sessionError = (_tag: SessionError["reason"]["_tag"], message: string) =>
  new SessionError({ reason: { _tag }, message })

export const providerError = (_tag: ProviderError["reason"]["_tag"], message: string, code?: string) =>
  new ProviderError({ reason: { _tag }, message, code })

export const invalid = (message: string) => sessionError("InvalidInput", message)

/** For what needs the audio of a call that the session is only attached to. */
export const vendorHasAudio = (what: string) => invalid(`The vendor has this call's audio, so ${what}`)

/** Names the limit, so that the reader knows what to raise. */
export const overLimit = (what: string, limit: string, value: number) =>
  sessionError("LimitExceeded", `${what}: the limit ${limit} is ${value}`)

/** Checks what a host passes in, which has often come straight from a client. */
export const checker = <A>(what: string, schema: Schema.Decoder<A>) => {
  const decode = Schema.decodeUnknownResult(schema)
  return (value: unknown): Effect.Effect<A, SessionError> =>
    Effect.fromResult(Result.mapError(decode(value), (error) => invalid(`Invalid ${what}: ${oneLine(error.message)}`)))
}

export const checkCount = (name: string, value: unknown, least: number): Effect.Effect<number, SessionError> =>
  typeof value === "number" && value >= least && (Number.isSafeInteger(value) || value === Infinity)
    ? Effect.succeed(value)
    : Effect.fail(invalid(`${name} must be a whole number from ${least}, or Infinity, and is ${String(value)}`))

export const checkDuration = (name: string, value: Duration.Input): Effect.Effect<number, SessionError> => {
  const ms = Option.match(Duration.fromInput(value), { onNone: () => 0, onSome: Duration.toMillis })
  return ms > 0
    ? Effect.succeed(ms)
    : Effect.fail(invalid(`${name} must be a duration above zero, such as "5 seconds"`))
}

/** Refuses a misspelt option, which would otherwise do nothing. */
export const checkKeys = (options: object, known: ReadonlyArray<string>): Effect.Effect<void, SessionError> => {
  const unknown = Object.keys(options ?? {}).find((key) => !known.includes(key))
  return unknown === undefined ? Effect.void : Effect.fail(invalid(`There is no option called ${unknown}`))
}
