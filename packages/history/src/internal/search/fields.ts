/**
 * The plain values in some JSON, by path. A path joins keys with dots, and a list's items share the list's path.
 */
import { Predicate, type Schema } from "effect"

/** Calls `visit` with each value, as text. A long path costs nothing until `visit` reads it. */
export const eachField = (value: Schema.Json, visit: (path: string, text: string) => void, path?: string): void => {
  if (Array.isArray(value)) for (const item of value) eachField(item, visit, path)
  else if (!Predicate.isObject(value)) visit(path ?? "", String(value as string))
  else {
    for (const [key, item] of Object.entries(value as Schema.JsonObject)) {
      eachField(item, visit, path === undefined ? key : `${path}.${key}`)
    }
  }
}

/** The values at one path, as text. */
export const valuesAt = (value: Schema.Json | undefined, path: string | undefined): Array<string> => {
  if (value === undefined) return []
  if (Array.isArray(value)) return value.flatMap((item) => valuesAt(item, path))
  if (!Predicate.isObject(value)) return path === undefined ? [String(value as string)] : []
  if (path === undefined) return []
  return Object.entries(value as Schema.JsonObject).flatMap(([key, item]) => {
    if (key === path) return valuesAt(item, undefined)
    return path[key.length] === "." && path.startsWith(key) ? valuesAt(item, path.slice(key.length + 1)) : []
  })
}
