import { Cause, Predicate, Result, type Schema } from "effect"
import { toJson } from "#common/json"
import { excerpt, messageOf } from "#common/text"
import type * as Tool from "../../Tool.ts"

/** `error` is what the model is told; `detail` is for the host alone. */
export interface Failure {
  readonly code: string
  readonly error: string
  readonly detail?: string
}

const maxErrorBytes = 2000

/** Host code can fail with anything, such as a value whose getters throw. */
const readSafely = <A>(read: () => A, otherwise: A): A => Result.getOrElse(Result.try(read), () => otherwise)

export const detailOf = (cause: Cause.Cause<unknown>): string =>
  readSafely(() => excerpt(Cause.pretty(cause), 16_384), "It failed with a value that cannot be printed")

export const failure = (code: string, error: string): Failure => ({ code, error: excerpt(error, maxErrorBytes) })

const defect = failure("defect", "It failed unexpectedly. It may or may not have had its effect.")

const isPlain = (value: unknown, depth = 0): boolean => {
  if (!Predicate.isObjectOrArray(value) || value instanceof Date) return !Predicate.isFunction(value)
  const isLiteral = Array.isArray(value) || Object.getPrototypeOf(value) === Object.prototype
  return isLiteral && depth < 8 && Object.values(value).every((item) => isPlain(item, depth + 1))
}

const notFields = new Set(["_tag", "name", "message", "cause", "stack"])

/** A tagged error's own data. What it wraps, such as its cause or a request, may hold secrets and stays out. */
const fieldsOf = (error: object): string => {
  const fields = Object.entries(error).filter(
    ([key, value]) => !notFields.has(key) && !key.startsWith("~") && value !== undefined && isPlain(value)
  )
  const json = Result.getOrUndefined(toJson(Object.fromEntries(fields), Infinity))
  return fields.length === 0 || json === undefined ? "" : ` ${JSON.stringify(json)}`
}

/** By tag, since an agent may bring its own copy of this package. */
const isToolFailure = (error: unknown): error is Tool.Failure => Predicate.isTagged(error, "effect-duplex/Tool/Failure")

const toldOf = (error: unknown): Failure => {
  if (isToolFailure(error)) return failure(error.code ?? "failed", error.message)
  // This is how `Effect.try` and `Effect.tryPromise` wrap an exception that no one expected.
  if (Cause.isUnknownError(error)) return defect
  return failure("failed", messageOf(error) + (Predicate.hasProperty(error, "_tag") ? fieldsOf(error) : ""))
}

export const failureOf = (cause: Cause.Cause<unknown>): Failure => {
  const error = Cause.findError(cause)
  const told = Result.isSuccess(error) ? readSafely(() => toldOf(error.success), defect) : defect
  return { ...told, detail: detailOf(cause) }
}

export const notRecorded = ({ message }: { readonly message: string }): Failure => ({
  ...failure("store_unavailable", "Not run: it could not be recorded just now, so nothing was done. Try again later."),
  detail: message
})

export const timedOut = (ms: number): Failure =>
  failure("timeout", `It was stopped after ${ms} ms. It may or may not have had its effect.`)

/** A handler's or a task's value, as the log and the model get it. */
export const resultOf = (value: unknown, maxBytes: number): Result.Result<Schema.Json, Failure> =>
  Result.mapError(toJson(value, maxBytes), ({ kind, message }) =>
    failure(kind === "too_large" ? "result_too_large" : "invalid_result", `It ran, but its result ${message}`)
  )
