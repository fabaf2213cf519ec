import { Effect, Equal, Formatter, type Scope } from "effect"
import { cutUtf8 } from "#common/text"
import { TestkitError } from "../TestkitError.ts"

/** One requirement, as an effect that fails if it is not met. */
export interface ConformanceCheck<R, E> {
  readonly name: string
  readonly run: Effect.Effect<void, E | TestkitError, R>
}

export const check = <R, E>(
  name: string,
  body: () => Effect.fn.Return<void, E | TestkitError, R | Scope.Scope>
): ConformanceCheck<Exclude<R, Scope.Scope>, E> => ({ name, run: Effect.scoped(Effect.gen(body)) })

const show = (value: unknown) => cutUtf8(Formatter.format(value), 1000)

export const same = (what: string, actual: unknown, expected: unknown): Effect.Effect<void, TestkitError> => {
  if (Equal.equals(actual, expected)) return Effect.void
  const shown = { expected: show(expected), actual: show(actual) }
  const message = `For ${what}, expected ${shown.expected}, but got ${shown.actual}`
  return Effect.fail(new TestkitError({ reason: { _tag: "Mismatch" }, message, ...shown }))
}
