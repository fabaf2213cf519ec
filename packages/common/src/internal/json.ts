import { Effect, Predicate, Result, type Schema } from "effect"
import { messageOf, oneLine, utf8Length } from "./text.ts"

/** Deeper values could overflow the stack of whoever writes or reads the log. */
export const maxJsonDepth = 100

/** Parses JSON. The failure does not quote the text, which may be private. */
export const parseJson = (text: string): Result.Result<Schema.Json, string> => {
  try {
    return Result.succeed(JSON.parse(text))
  } catch {
    return Result.fail("it is not JSON")
  }
}

export interface JsonProblem {
  readonly kind: "not_json" | "too_large"
  readonly message: string
}

/** Such as a map, a promise, a `Response` or bytes. */
const isOpaque = (item: unknown): item is { readonly [Symbol.toStringTag]: string } =>
  Predicate.hasProperty(item, Symbol.toStringTag) && (ArrayBuffer.isView(item) || Object.keys(item).length === 0)

/**
 * A detached JSON copy of `value`. It follows `JSON.stringify` (`toJSON` is honoured, `undefined` is left out), but
 * refuses what that would silently turn into something else.
 */
export const toJson = (value: unknown, maxBytes: number): Result.Result<Schema.Json, JsonProblem> => {
  const depths = new Map<unknown, number>()
  function check(this: Record<string, unknown>, key: string, item: unknown) {
    if (Predicate.isNumber(item) && !Number.isFinite(item)) throw new TypeError(`it holds ${item}`)
    if (Predicate.isFunction(item) || Predicate.isSymbol(item)) throw new TypeError(`it holds a ${typeof item}`)
    if (Effect.isEffect(this[key]) && !(this[key] instanceof Error)) throw new TypeError("it holds an Effect")
    if (item instanceof Error && Object.keys(item).length === 0) throw new TypeError("it holds an Error")
    if (isOpaque(item)) throw new TypeError(`it holds a ${item[Symbol.toStringTag]}`)
    if (Predicate.isObjectOrArray(item)) {
      const depth = (depths.get(this) ?? 0) + 1
      if (depth > maxJsonDepth) throw new TypeError(`it is nested more than ${maxJsonDepth} deep`)
      depths.set(item, depth)
    }
    return item
  }
  try {
    const text = JSON.stringify(value ?? null, check)
    const size = utf8Length(text)
    return size > maxBytes
      ? Result.fail({ kind: "too_large", message: `is ${size} bytes, and the limit is ${maxBytes}` })
      : Result.succeed(JSON.parse(text))
  } catch (error) {
    return Result.fail({ kind: "not_json", message: `is not JSON: ${oneLine(messageOf(error))}` })
  }
}
