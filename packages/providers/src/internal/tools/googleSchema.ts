/**
 * Google's own `Schema` form, a small part of OpenAPI 3.0. A value that it cannot describe is asked for as JSON text,
 * and a parameter whose name it does not take is renamed. Both are undone in the model's arguments.
 */
import { Predicate, Result, type Schema } from "effect"
import { parseJson } from "#common/json"
import { distinctNames } from "#common/names"
import { itemsOf, type JsonType, schemaByType, typeOf } from "./schemaByType.ts"
import { describedAs, isNode, listOf, type Node, propertiesOf, requiredOf, valuesOf } from "./schemaNode.ts"

export interface Fitted {
  readonly schema: Node
  /** Turns a value that was written for `schema` into one for the original. It leaves any other as it is. */
  readonly restore: (value: Schema.Json) => Schema.Json
}

export const unchanged = (schema: Node): Fitted => ({ schema, restore: (value) => value })

const parameterName = (name: string) => name.replace(/\W/g, "_").replace(/^(?![A-Za-z_])/, "_")

/** These are 64-bit integers, which Google's JSON has as text. */
const countsOf = (node: Node, ...keywords: ReadonlyArray<string>): Node =>
  Object.fromEntries(
    keywords.flatMap((key) => (Number.isSafeInteger(node[key]) ? [[key, JSON.stringify(node[key])]] : []))
  )

/** Google takes a list of values only for strings, and not an empty string among them. */
const valuesInWords = (node: Node) => {
  const values = valuesOf(node)
  return values && `One of: ${values.map((value) => JSON.stringify(value)).join(", ")}.`
}

const stringOf = (node: Node): Node => {
  const values = valuesOf(node)
  const isListed = values !== undefined && !values.includes("")
  const format = Predicate.isString(node.format) ? node.format : undefined
  return {
    type: "STRING",
    ...describedAs(node.description, !isListed && valuesInWords(node), format && `Format: ${format}.`),
    ...(isListed && { enum: values }),
    ...(Predicate.isString(node.pattern) && { pattern: node.pattern }),
    ...countsOf(node, "minLength", "maxLength")
  }
}

const numberOf = (node: Node): Node => {
  const { exclusiveMaximum: below, exclusiveMinimum: above, maximum, minimum, multipleOf } = node
  // Effect Schema and zod give every integer the bounds of a safe one, which tell a model nothing.
  const isTelling = (bound: unknown): bound is number =>
    Predicate.isNumber(bound) && Math.abs(bound) < Number.MAX_SAFE_INTEGER
  return {
    type: node.type === "integer" ? "INTEGER" : "NUMBER",
    ...describedAs(
      node.description,
      valuesInWords(node),
      isTelling(above) && `More than ${above}.`,
      isTelling(below) && `Less than ${below}.`,
      isTelling(multipleOf) && `A multiple of ${multipleOf}.`
    ),
    ...(isTelling(minimum) && { minimum }),
    ...(isTelling(maximum) && { maximum })
  }
}

const arrayOf = (node: Node): Fitted => {
  const items = fit({ anyOf: [...itemsOf(node), false] }) ?? unchanged({ type: "STRING" })
  const order = listOf(node.prefixItems).length > 1 && `Its items, in order: ${JSON.stringify(node.prefixItems)}`
  return {
    schema: {
      type: "ARRAY",
      ...describedAs(node.description, order),
      items: items.schema,
      ...countsOf(node, "minItems", "maxItems")
    },
    restore: (value) => (Array.isArray(value) ? value.map(items.restore) : value)
  }
}

const objectOf = (node: Node): Fitted => {
  const names = distinctNames(Object.keys(propertiesOf(node)), parameterName)
  const fields = new Map(
    Object.entries(propertiesOf(node)).flatMap(([name, schema]) => {
      const key = names.get(name) ?? name
      // A name in another script leaves only underscores.
      const fitted = fit(key === name ? schema : { description: `Also called ${name}.`, allOf: [schema] })
      return fitted === undefined ? [] : [[key, { name, ...fitted }] as const]
    })
  )
  const required = requiredOf(node)
    .flatMap((name) => names.get(name) ?? [])
    .filter((name) => fields.has(name))
  const restoreField = ([key, value]: readonly [string, Schema.Json]) => {
    const field = fields.get(key)
    return field === undefined ? [key, value] : [field.name, field.restore(value)]
  }
  return {
    schema: {
      type: "OBJECT",
      ...describedAs(node.description),
      properties: Object.fromEntries(Array.from(fields, ([key, field]) => [key, field.schema])),
      ...(required.length > 0 && { required })
    },
    restore: (value) => (isNode(value) ? Object.fromEntries(Object.entries(value).map(restoreField)) : value)
  }
}

const asJsonText = (schema: Schema.Json, types: ReadonlyMap<JsonType | undefined, Node>): Fitted => {
  const { description, ...shape } = isNode(schema) ? schema : {}
  const what = Object.keys(shape).length === 0 ? "Any value" : `A value of the JSON Schema ${JSON.stringify(shape)}`
  return {
    schema: { type: "STRING", ...describedAs(description, `${what}, written as JSON text.`) },
    restore(value) {
      const parsed = Predicate.isString(value) ? Result.getOrUndefined(parseJson(value)) : undefined
      return parsed !== undefined && types.has(typeOf(parsed)) ? parsed : value
    }
  }
}

/** Whether the model has to choose the keys of an object. */
const hasFreeKeys = (node: Node) =>
  node.patternProperties !== undefined ||
  (isNode(node.additionalProperties) &&
    (Object.keys(node.additionalProperties).length > 0 || Object.keys(propertiesOf(node)).length === 0))

const fitType = (type: JsonType, node: Node): Fitted => {
  if (type === "object") return objectOf(node)
  if (type === "array") return arrayOf(node)
  if (type === "boolean") return unchanged({ type: "BOOLEAN", ...describedAs(node.description) })
  return unchanged(type === "string" ? stringOf(node) : numberOf(node))
}

/** It gives nothing for a schema that allows no value. */
const fit = (schema: Schema.Json): Fitted | undefined => {
  const types = schemaByType(schema)
  if (types.size === 0) return undefined
  const object = types.get("object")
  const isOpen = object !== undefined && (hasFreeKeys(object) || Object.keys(propertiesOf(object)).length === 0)
  if (isOpen || (types.size === 1 && types.has("null"))) return asJsonText(schema, types)
  const nullable = types.delete("null")
  // `Schema.Number` also takes these three as text.
  const texts = valuesOf(types.get("string") ?? {})
  if (types.has("number") && texts?.every((text) => text === "NaN" || text === "Infinity" || text === "-Infinity")) {
    types.delete("string")
  }
  const members = new Map<JsonType | undefined, Fitted>()
  const schemas = Array.from(types, ([type, node]) => {
    const member = fitType(type, node)
    members.set(type, member)
    const hasDefault = node.default !== undefined && type !== "object" && typeOf(node.default) === type
    return { ...member.schema, ...(nullable && { nullable }), ...(hasDefault && { default: node.default }) }
  })
  return {
    // Google takes no other keyword beside `anyOf`.
    schema: schemas.length === 1 ? { ...schemas[0] } : { anyOf: schemas },
    restore: (value) => members.get(typeOf(value))?.restore(value) ?? value
  }
}

/** For the parameters as a whole: a plain object with no references, which has to stay an object. */
export const googleSchema = (root: Node): Fitted => {
  if (!hasFreeKeys(root)) return objectOf(root)
  const text = asJsonText(root, new Map([["object", root]]))
  return {
    schema: { type: "OBJECT", properties: { arguments: text.schema }, required: ["arguments"] },
    restore: (value) => (isNode(value) && value.arguments !== undefined ? text.restore(value.arguments) : value)
  }
}
