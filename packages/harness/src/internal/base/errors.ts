import { Effect, Result, Schema } from "effect"
import { ProviderError, SessionError } from "effect-duplex/protocol"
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
