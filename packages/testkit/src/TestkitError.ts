import { Schema } from "effect"

/** A test did not go as it was written. For a script, `step` counts from 1. */
export class TestkitError extends Schema.TaggedError<TestkitError>()("TestkitError", {
  reason: Schema.TaggedUnion({ Mismatch: {}, Timeout: {}, Ended: {}, InvalidScenario: {} }),
  message: Schema.String,
  step: Schema.optional(Schema.Int),
  expected: Schema.optional(Schema.String),
  actual: Schema.optional(Schema.String)
}) {}
