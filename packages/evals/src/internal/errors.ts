import { Duration, Effect, Layer, Option, Result, Schema } from "effect"
import type { LanguageModel } from "effect/ai"
import { oneLine } from "#common/text"
import { EvalError } from "../EvalError.ts"

export const invalid = (message: string) => new EvalError({ reason: { _tag: "Invalid" }, message })

export const notHeld = (message: string) => new EvalError({ reason: { _tag: "NotHeld" }, message })

export const Time = Schema.declare(
  (value): value is Duration.Input =>
    Option.exists(Duration.fromInput(value as Duration.Input), (time) => Duration.toMillis(time) >= 0),
  { expected: 'a duration, such as "2 seconds"' }
)

export type Model = Layer.Layer<LanguageModel.LanguageModel, unknown>

export const Model = Schema.declare((value): value is Model => Layer.isLayer(value), { expected: "a Layer" })

/** An eval is often plain JavaScript, so what the compiler would catch is checked too. */
export const problemIn = (what: string, schema: Schema.Decoder<unknown>, value: unknown): string | undefined => {
  const result = Schema.decodeUnknownResult(schema, { onExcessProperty: "error" })(value)
  return Result.isFailure(result) ? `${what}: ${oneLine(result.failure.message)}` : undefined
}

export const refuse = (problem: string | undefined): Effect.Effect<void, EvalError> =>
  problem === undefined ? Effect.void : Effect.fail(invalid(problem))
