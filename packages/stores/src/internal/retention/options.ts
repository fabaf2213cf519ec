/**
 * The checks on what leads to a deletion. A key that is not known is refused, since it may be a misspelt `dryRun`.
 */
import { Duration, Effect, Option, Predicate, Schema } from "effect"
import { invalid } from "#protocol/checks"
import { checker, Fields } from "../filters.ts"
import { isWithheld, partyPath, plainNumber } from "#history/search/party"

const { Boolean, Literals, optional, Struct, Unknown } = Schema

const units = new Set(["weeks", "days", "hours", "minutes", "seconds", "milliseconds", "microseconds", "nanoseconds"])

const isWellFormed = (age: object) =>
  Duration.isDuration(age) ||
  Object.entries(age).every(([unit, count]) => (Array.isArray(age) || units.has(unit)) && count >= 0)

/** An age in milliseconds, or NaN. A `Duration` turns NaN into zero, so zero counts only as a number or as text. */
const millisOf = (age: unknown): number => {
  if (Predicate.isNumber(age)) return age
  const ms = Option.match(Duration.fromInput(age as Duration.Input), { onNone: () => NaN, onSome: Duration.toMillis })
  return Predicate.isObjectOrArray(age) && (ms === 0 || !isWellFormed(age)) ? NaN : ms
}

const pruneShape = checker(
  "What to prune",
  Struct({ olderThan: Unknown, action: optional(Literals(["remove", "strip"])), dryRun: optional(Boolean) })
)

/** Checks the options of `Retention.prune`, and gives their age in milliseconds. */
export const checkPrune = Effect.fnUntraced(function* (options: unknown) {
  const ageMs = millisOf((yield* pruneShape(options)).olderThan)
  return ageMs >= 0 ? ageMs : yield* invalid('olderThan must be an age such as "30 days", and neither negative nor NaN')
})

const eraseShape = checker("What to erase", Struct({ metadata: optional(Fields), dryRun: optional(Boolean) }))

/** What a missing value turns into, and what a redaction leaves. Many people's calls may have the same. */
const namesNobody = (value: string) => /^(?:|undefined|null|NaN|\+?\[.*\]|\*+)$/.test(value.trim())

export const checkErase = Effect.fnUntraced(function* (options: { readonly metadata: object }) {
  yield* eraseShape(options)
  const fields = Object.entries(options.metadata ?? {})
  if (fields.length === 0) return yield* invalid("Erasing needs a filter: at least one field in `metadata`")
  for (const [path, value] of fields) {
    const text = String(value)
    if (namesNobody(text) || (path === partyPath && fields.length === 1 && isWithheld(plainNumber(text)))) {
      return yield* invalid(`The value "${text}" for ${path} names no one person, so it could erase the calls of many`)
    }
  }
})
