import { Schema } from "effect"

const reason = <const Tag extends string>(tag: Tag) => Schema.TaggedStruct(tag, {})

/** A phone line, or its carrier, could not do what was asked. `status` is that of the carrier's answer. */
export class PhoneError extends Schema.TaggedError<PhoneError>()("PhoneError", {
  reason: Schema.Union([
    reason("InvalidConfig"),
    reason("InvalidInput"),
    reason("NotAllowed"),
    reason("LimitExceeded"),
    reason("Unsupported"),
    reason("InUse"),
    reason("Refused"),
    reason("Unreachable"),
    reason("Timeout"),
    reason("OutcomeUnknown"),
    reason("Ended")
  ]),
  message: Schema.String,
  status: Schema.optional(Schema.Int)
}) {}
