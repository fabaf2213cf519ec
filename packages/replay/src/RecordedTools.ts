/**
 * Tools that answer from a recording, and so have no side effects.
 */
import { Effect } from "effect"
import { type Policy, Tool } from "effect-duplex"
import type { RecordingError, SessionError } from "effect-duplex/protocol"
import { recordedTools } from "./internal/recordedTools.ts"
import { type Recording, survey } from "./internal/survey.ts"

export interface Options {
  /** Today's tools, for the model to be told of. Their handlers never run. Default: those of the recording. */
  readonly tools?: ReadonlyArray<Tool.Tool<unknown>> | undefined
  /** With `realtime`, the default, an answer takes as long as it did. */
  readonly pace?: "realtime" | "instant" | undefined
}

/**
 * The tools and the policy for one run. A call gets the outcome of the recorded call with its id, else of one with the
 * same arguments, else of the next one of that tool. If the tool was never called, the call fails.
 */
export const make = Effect.fnUntraced(function* <E, R>(
  recording: Recording<E, R>,
  options: Options = {}
): Effect.fn.Return<
  { readonly tools: ReadonlyArray<Tool.Tool>; readonly policy: Policy.Policy },
  E | RecordingError | SessionError,
  R
> {
  yield* Tool.describe(options.tools ?? [])
  return recordedTools(yield* survey(recording), options.tools, options.pace)
})
