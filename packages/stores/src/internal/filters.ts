import { Effect, Schema } from "effect"
import { SessionError } from "effect-duplex/protocol"
import { oneLine } from "#common/text"

const { Boolean, Finite, optional, String } = Schema

export const Fields = Schema.Record(String, Schema.Union([String, Finite, Boolean])).check(Schema.isMaxProperties(32))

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
  awaitsNote: optional(String),
  unclearMetadata: optional(Schema.Literal(true))
}

/** Refuses what does not fit `schema`, unknown keys too. `subject` starts the message. */
export const checker = <A>(subject: string, schema: Schema.Codec<A, unknown>) => {
  const decode = Schema.decodeUnknownEffect(schema, { onExcessProperty: "error" })
  const refusal = ({ message }: Schema.SchemaError) =>
    new SessionError({ reason: { _tag: "InvalidInput" }, message: `${subject} is not valid: ${oneLine(message)}` })
  return (given: unknown) => Effect.mapError(decode(given), refusal)
}

export const checkFilter = checker("The filter", Schema.Struct(filterFields))

export const checkQuery = checker(
  "The filter",
  Schema.Struct({
    ...filterFields,
    limit: optional(Schema.Int.check(Schema.isBetween({ minimum: 1, maximum: 1000 }))),
    after: optional(Schema.Struct({ startedAtMs: Finite, sessionId: String }))
  })
)
