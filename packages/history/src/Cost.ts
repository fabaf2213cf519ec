/**
 * What usage costs. A price that is not known gives `null`, and never zero.
 */
import { Schema } from "effect"

const Rate = Schema.optional(Schema.Finite.check(Schema.isGreaterThanOrEqualTo(0)))

/** US dollars for a million tokens of each kind, and for a minute of billed time. */
export const Price = Schema.Struct({
  inputText: Rate,
  inputAudio: Rate,
  cachedText: Rate,
  cachedAudio: Rate,
  outputText: Rate,
  outputAudio: Rate,
  perMinute: Rate,
  /** For each text item. Without it, they are free. */
  perTextItem: Rate
})
export type Price = typeof Price.Type

/** Gives the price of a model, if it is known. */
export type Prices = (model: string) => Price | undefined

/** Prices by the model's exact name, and otherwise from `fallback`. */
export const table =
  (prices: Readonly<Record<string, Price>>, fallback?: Prices): Prices =>
  (model) =>
    Object.hasOwn(prices, model) ? prices[model] : fallback?.(model)

/** A sum is known only if it has parts, and all of them are. */
export const total = (costs: ReadonlyArray<number | null>): number | null =>
  costs.reduce((sum, cost) => (sum === null || cost === null ? null : sum + cost), costs.length === 0 ? null : 0)
