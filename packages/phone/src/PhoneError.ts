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
}) {
  /** Whether the carrier may have acted all the same. */
  get isInDoubt(): boolean {
    return ["Timeout", "Unreachable", "OutcomeUnknown"].includes(this.reason._tag)
  }
}

/** Makes a `PhoneError` from the name of its reason. */
export const phoneError = (_tag: PhoneError["reason"]["_tag"], message: string, status?: number) =>
  new PhoneError({ reason: { _tag } as PhoneError["reason"], message, status })
