import { Predicate } from "effect"
import type { Replace } from "./cuts.ts"

/** An object of `entries`. Keys that a replacement made the same are numbered, so that no value is lost. */
export const withDistinctKeys = (entries: ReadonlyArray<readonly [string, unknown]>): Record<string, unknown> => {
  const distinct = new Map<string, unknown>()
  for (const [key, value] of entries) {
    let name = key
    for (let count = distinct.size + 1; distinct.has(name); count++) name = `${key} (${count})`
    distinct.set(name, value)
  }
  return Object.fromEntries(distinct)
}

/** Passes every string, number and key of some JSON through `replace`. A number that it changes becomes a string. */
export const redactJson = (value: unknown, replace: Replace): unknown => {
  if (Array.isArray(value)) return value.map((item) => redactJson(item, replace))
  if (Predicate.isObject(value)) {
    return withDistinctKeys(Object.entries(value).map(([key, item]) => [replace(key), redactJson(item, replace)]))
  }
  if (!Predicate.isString(value) && !Predicate.isNumber(value)) return value
  const replaced = replace(String(value))
  return replaced === String(value) ? value : replaced
}

const withoutEscapes = (text: string) => text.replace(/\\+[nrt]/g, " ")

/**
 * `replace` for text that may quote JSON, as notes to the model do. There a line break is `\n`, whose letter can keep a
 * pattern from matching. Where it does, a space takes its place.
 */
export const acrossEscapes =
  (replace: Replace): Replace =>
  (text) => {
    const [replaced, plain] = [replace(text), withoutEscapes(text)]
    if (plain === text) return replaced
    const replacedPlain = replace(plain)
    return replacedPlain === plain || replacedPlain === withoutEscapes(replaced) ? replaced : replacedPlain
  }
