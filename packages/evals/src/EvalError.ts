import { Schema } from "effect"

/**
 * `Invalid`: an eval cannot run as it is written. `NotHeld`: a run reached no verdict. `Failed`: an expectation was not
 * met.
 */
export class EvalError extends Schema.TaggedError<EvalError>()("EvalError", {
  reason: Schema.Union([
    Schema.TaggedStruct("Invalid", {}),
    Schema.TaggedStruct("NotHeld", {}),
    Schema.TaggedStruct("Failed", {})
  ]),
  message: Schema.String
}) {}
