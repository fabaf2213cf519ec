/**
 * Reading a JSON Schema that anyone may have written: a keyword of the wrong type counts as missing.
 */
import { Predicate, type Schema } from "effect"

export type Node = Readonly<Record<string, Schema.Json>>

export const isNode = (value: unknown): value is Node => Predicate.isObject(value)

export const listOf = (value: Schema.Json | undefined): ReadonlyArray<Schema.Json> =>
  Array.isArray(value) ? value : []

export const propertiesOf = (node: Node): Node => (isNode(node.properties) ? node.properties : {})

export const requiredOf = (node: Node): ReadonlyArray<string> => listOf(node.required).filter(Predicate.isString)

/** The only values that it allows, if it lists them. */
export const valuesOf = (node: Node): ReadonlyArray<Schema.Json> | undefined =>
  node.const !== undefined ? [node.const] : Array.isArray(node.enum) ? node.enum : undefined

/** The values without those that repeat an earlier one. */
export const distinct = <A extends Schema.Json>(values: ReadonlyArray<A>): ReadonlyArray<A> => [
  ...new Map(values.map((value) => [JSON.stringify(value), value])).values()
]

/** A `description` made of those of `parts` that are text, or no keyword if none is. */
export const describedAs = (...parts: ReadonlyArray<unknown>): Node => {
  const texts = new Set(parts.filter((part) => Predicate.isString(part) && part !== ""))
  return texts.size === 0 ? {} : { description: [...texts].join("\n") }
}
