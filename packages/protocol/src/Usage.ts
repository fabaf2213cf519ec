import { Schema } from "effect"
import { Count } from "./internal/numbers.ts"

/** Tokens as vendors count them: each optional count is a part of its total, not an addition to it. */
export const Usage = Schema.Struct({
  inputTokens: Count,
  outputTokens: Count,
  totalTokens: Count,
  cachedInputTokens: Schema.optional(Count),
  inputAudioTokens: Schema.optional(Count),
  cachedInputAudioTokens: Schema.optional(Count),
  outputAudioTokens: Schema.optional(Count),
  reasoningTokens: Schema.optional(Count),
  /** Not tokens: pieces of text sent to the model, where the vendor has a fee for each. */
  textItems: Schema.optional(Count)
})
export type Usage = typeof Usage.Type
