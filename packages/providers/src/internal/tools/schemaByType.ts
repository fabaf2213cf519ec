/**
 * Folds the unions and intersections at the top of a schema into one plain schema for each type that it allows. The
 * result may allow more than the original did, and never less.
 */
import { Predicate, Record, type Schema, Struct } from "effect"
import { describedAs, distinct, isNode, listOf, type Node, propertiesOf, requiredOf, valuesOf } from "./schemaNode.ts"

const jsonTypes = ["string", "number", "boolean", "array", "object", "null"] as const
export type JsonType = (typeof jsonTypes)[number]

export const typeOf = (value: Schema.Json): JsonType | undefined =>
  jsonTypes.find((type) => type === (value === null ? "null" : Array.isArray(value) ? "array" : typeof value))

const combined = (keyword: "anyOf" | "allOf", schemas: ReadonlyArray<Schema.Json>): Schema.Json => {
  const [first = {}, ...others] = distinct(schemas)
  if (others.length === 0) return first
  // The tags of a union's members read best as one list.
  const isTag = (each: Schema.Json): each is Node =>
    isNode(each) && each.type === "string" && valuesOf(each) !== undefined
  return keyword === "anyOf" && schemas.every(isTag) ? anyOf(schemas, "string") : { [keyword]: [first, ...others] }
}

const mergedProperties = (keyword: "anyOf" | "allOf", nodes: ReadonlyArray<Node>): Node => {
  const variants = new Map<string, Array<Schema.Json>>()
  for (const [name, schema] of nodes.flatMap((node) => Object.entries(propertiesOf(node)))) {
    if (variants.get(name)?.push(schema) === undefined) variants.set(name, [schema])
  }
  const entries = Array.from(variants, ([name, schemas]) => [name, combined(keyword, schemas)] as const)
  return entries.length === 0 ? {} : { properties: Object.fromEntries(entries) }
}

/** What an array may hold, at any position. */
export const itemsOf = (node: Node): ReadonlyArray<Schema.Json> => {
  const first = listOf(node.prefixItems)
  return Predicate.isNumber(node.maxItems) && node.maxItems <= first.length ? first : [...first, node.items ?? {}]
}

/** One member of a union of objects in words, such as `kind = "card", number, note?`. */
const fieldsOf = (node: Node) => {
  const [properties, required] = [propertiesOf(node), new Set(requiredOf(node))]
  const fields = [...new Set([...Object.keys(properties), ...required])].map((name) => {
    const values = isNode(properties[name]) ? valuesOf(properties[name]) : undefined
    return `${name}${required.has(name) ? "" : "?"}${values?.length === 1 ? ` = ${JSON.stringify(values[0])}` : ""}`
  })
  return `- ${fields.join(", ") || "none"}${Predicate.isString(node.description) ? ` (${node.description})` : ""}`
}

const anyOf = (nodes: ReadonlyArray<Node>, type: JsonType): Node => {
  const [first = {}, ...others] = nodes
  if (others.length === 0) return first
  const agreed = Record.filter(Struct.omit(first, ["const"]), (value, keyword) =>
    others.every((other) => JSON.stringify(other[keyword]) === JSON.stringify(value))
  )
  if (type === "object") {
    const alsoRequired = others.map((other) => new Set(requiredOf(other)))
    const rest = nodes.map((node) => node.additionalProperties).filter(isNode)
    return {
      ...agreed,
      ...mergedProperties("anyOf", nodes),
      ...(rest.length > 0 && { additionalProperties: combined("anyOf", rest) }),
      required: requiredOf(first).filter((name) => alsoRequired.every((names) => names.has(name))),
      description: `Give one of these sets of fields, where ? marks an optional one:\n${nodes.map(fieldsOf).join("\n")}`
    }
  }
  const values = nodes.map(valuesOf)
  return {
    ...agreed,
    ...describedAs(...nodes.map((node) => node.description)),
    ...(values.every(Predicate.isNotUndefined) && { enum: distinct(values.flat()) }),
    ...(type === "array" && { items: combined("anyOf", nodes.flatMap(itemsOf)) })
  }
}

const allOf = (nodes: ReadonlyArray<Node>): Node => {
  const required = distinct(nodes.flatMap(requiredOf))
  const items = nodes.map((node) => node.items).filter(Predicate.isNotUndefined)
  return {
    ...Struct.omit(Object.fromEntries(nodes.flatMap((node) => Object.entries(node))), ["required"]),
    ...describedAs(...nodes.map((node) => node.description)),
    ...mergedProperties("allOf", nodes),
    ...(required.length > 0 && { required }),
    ...(items.length > 0 && { items: combined("allOf", items) })
  }
}

/** A schema that names no type is taken to mean the one that its keywords are for. */
const allows = (node: Node, type: JsonType) => {
  if (node.not === true || (isNode(node.not) && Object.keys(node.not).length === 0)) return false
  if (type === "null" && node.nullable === true) return true
  const named = [node.type ?? (node.properties ? "object" : node.items ? "array" : [])].flat()
  const types = jsonTypes.filter((each) => named.includes(each) || (each === "number" && named.includes("integer")))
  return (types.length === 0 || types.includes(type)) && (valuesOf(node)?.some((v) => typeOf(v) === type) ?? true)
}

/** What `schema` asks of a value of this type, or nothing if it allows none. */
export const schemaFor = (schema: Schema.Json, type: JsonType): Node | undefined => {
  if (!isNode(schema)) return schema === false ? undefined : {}
  if (!allows(schema, type)) return undefined
  const values = valuesOf(schema)?.filter((value) => typeOf(value) === type)
  const named = [schema.type].flat()
  const own = {
    ...Struct.omit(schema, ["type", "anyOf", "oneOf", "allOf", "not", "const", "nullable"]),
    ...(type === "number" && named.includes("integer") && !named.includes("number") && { type: "integer" }),
    ...(values !== undefined && { enum: values })
  }
  const unions = [schema.anyOf, schema.oneOf].map(listOf).filter((members) => members.length > 0)
  const parts = [
    ...listOf(schema.allOf).map((part) => schemaFor(part, type)),
    ...unions.map((members) => {
      const possible = members.map((member) => schemaFor(member, type)).filter(Predicate.isNotUndefined)
      return possible.length === 0 ? undefined : anyOf(possible, type)
    })
  ]
  if (parts.length === 0) return own
  return parts.every(Predicate.isNotUndefined) ? allOf([own, ...parts]) : undefined
}

export const schemaByType = (schema: Schema.Json): Map<JsonType, Node> =>
  new Map(
    jsonTypes.flatMap((type) => {
      const node = schemaFor(schema, type)
      return node === undefined ? [] : [[type, node] as const]
    })
  )
