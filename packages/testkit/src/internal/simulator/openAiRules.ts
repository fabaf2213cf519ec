/**
 * Rules that OpenAI's Realtime and Live protocols share.
 */
import { Predicate, Schema } from "effect"
import { OneOf } from "./rules.ts"

/** One of the vendor's voices, or a custom one. */
export const Voice = (more = "") =>
  Schema.Union([
    OneOf(`alloy ash ballad cedar coral echo marin sage shimmer verse ${more}`),
    Schema.Struct({ id: Schema.String })
  ])

/** What is wrong with the JSON Schema of a function's parameters, if anything. */
export const parametersProblem = (schema: Schema.JsonObject): string | undefined => {
  if (Object.keys(schema).length === 0) return undefined
  const keyword = ["anyOf", "oneOf", "allOf", "enum", "not"].find((each) => each in schema)
  if (keyword !== undefined) return `the schema has ${keyword} at its root`
  if (schema.type !== "object") return "the schema is not of type object"
  return Predicate.isObject(schema.properties) ? undefined : "the schema is an object with no properties field"
}
