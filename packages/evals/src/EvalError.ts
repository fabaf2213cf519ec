import { Schema } from "effect"

/**
 * `Invalid`: an eval cannot run as it is written. `NotHeld`: a run reached no verdict. `Failed`: an expectation was not
 * met.
 */
export class EvalError extends Schema.TaggedError<EvalError>()("EvalError", {
  reason: Schema.TaggedUnion({ Invalid: {}, NotHeld: {}, Failed: {} }),
  message: Schema.String
}) {}
