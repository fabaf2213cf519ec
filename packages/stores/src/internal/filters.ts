import { Effect, Schema } from "effect"
import { SessionError } from "effect-duplex/protocol"
import { oneLine } from "#common/text"

const { Boolean, Finite, optional, String } = Schema

const Fields = Schema.Record(String, Schema.Union([String, Finite, Boolean])).check(Schema.isMaxProperties(32))

const filterFields = {
  sinceMs: optional(Finite),
  untilMs: optional(Finite),
  endReason: optional(String),
  failed: optional(Boolean),
  damaged: optional(Boolean),
  provider: optional(String),
  agent: optional(String),
  tool: optional(String),
  metadata: optional(Fields),
  notes: optional(Fields),
  text: optional(String.check(Schema.isMaxLength(1000))),
  copyOf: optional(String),
  awaitsNote: optional(String)
}

const checker = (schema: Schema.Codec<unknown>) => {
  const decode = Schema.decodeUnknownEffect(schema, { onExcessProperty: "error" })
  const refusal = ({ message }: Schema.SchemaError) =>
    new SessionError({ reason: { _tag: "InvalidInput" }, message: `The filter is not valid: ${oneLine(message)}` })
  return (given: unknown) => Effect.mapError(decode(given), refusal)
}

export const checkFilter = checker(Schema.Struct(filterFields))

export const checkQuery = checker(
  Schema.Struct({
    ...filterFields,
    limit: optional(Schema.Int.check(Schema.isBetween({ minimum: 1, maximum: 1000 }))),
    after: optional(Schema.Struct({ startedAtMs: Finite, sessionId: String }))
  })
)
