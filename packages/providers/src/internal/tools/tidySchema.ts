/**
 * Rewrites a JSON Schema of any draft as one of draft 2020-12 whose references are all in `$defs`, or written out.
 */
import { Predicate, Record, type Schema, Struct } from "effect"
import { takeName } from "#common/names"
import { textBytesOf } from "#common/text"
import { makeResolver } from "./references.ts"
import { describedAs, isNode, listOf, type Node, propertiesOf, requiredOf } from "./schemaNode.ts"

const maxDepth = 48
const maxBytes = 262_144
/** What a schema costs besides its keywords, so that many empty ones are bounded too. */
const nodeBytes = 16

export class TooLarge extends Error {}

const alternatives = new Set(["anyOf", "oneOf", "allOf"])
const holdsOne = new Set(
  "items additionalProperties unevaluatedItems unevaluatedProperties propertyNames contains contentSchema not if then else".split(
    " "
  )
)
const holdsNamed = new Set(["properties", "patternProperties", "dependentSchemas"])
const forReaders = new Set(["$schema", "$id", "$anchor", "$comment", "$defs", "definitions", "dependencies"])

/** Lookaround, back references and Unicode classes, which the vendors' regular expressions do not all have. */
const unportable = /\(\?<?[=!]|\\[1-9]|\\[pP]\{/

/** The keywords of one schema, with those of older drafts in today's form. */
const modern = (given: Node): Node => {
  const node: Record<string, Schema.Json> = Record.filter(given, (_, keyword) => !forReaders.has(keyword))
  if (Array.isArray(node.items)) {
    node.prefixItems = node.items
    node.items = node.additionalItems ?? {}
  }
  if (node.nullable === true && Predicate.isString(node.type) && node.type !== "null") {
    node.type = [node.type, "null"]
    delete node.nullable
  }
  delete node.additionalItems
  // OpenAI refuses an array that has no `items`, even a tuple.
  if ([node.type].flat().includes("array")) node.items ??= {}
  for (const [exclusive, inclusive] of [
    ["exclusiveMinimum", "minimum"],
    ["exclusiveMaximum", "maximum"]
  ] as const) {
    if (node[exclusive] === true && node[inclusive] !== undefined) node[exclusive] = node[inclusive]
    if (Predicate.isBoolean(node[exclusive])) delete node[exclusive]
  }
  if (!Array.isArray(node.required)) delete node.required
  if (Predicate.isString(node.pattern) && unportable.test(node.pattern)) delete node.pattern
  return node
}

/** Gemini reads no `const`, and refuses a required name that is not among the properties. */
const forGemini = ({ const: only, ...node }: Node): Node => {
  const missing = requiredOf(node).filter((name) => !Object.hasOwn(propertiesOf(node), name))
  const properties = { ...propertiesOf(node), ...Object.fromEntries(missing.map((name) => [name, {}])) }
  return { ...node, ...(only !== undefined && { enum: [only] }), ...(isNode(node.properties) && { properties }) }
}

/** A reference's target with the keywords that stood beside the reference. */
const joined = (target: Node, beside: Node): Node => {
  const overlaps = Object.keys(beside).some((key) => key in target && !/^(type|title|description|default)$/.test(key))
  return overlaps ? { ...beside, allOf: [target, ...listOf(beside.allOf)] } : { ...target, ...beside }
}

interface Place {
  readonly depth: number
  /** The schemas that are being written out, the outermost first. */
  readonly within: ReadonlyArray<Schema.Json>
  /** Whether it describes the arguments as a whole, and not one of them. */
  readonly isRoot: boolean
}

/**
 * With `repeats`, it is for Gemini: references are written out, and a recursive one that many times, below which any
 * value is allowed. Without, they are kept, except at the root. It throws what is wrong.
 */
export const tidySchema = (root: Node, repeats?: number): { readonly schema: Schema.Json; readonly $defs: Node } => {
  const resolve = makeResolver(root)
  const kept = new Map<Schema.Json, string>()
  const keptNames = new Set<string>()
  let bytes = 0

  const spend = (more: number) => {
    if ((bytes += more) <= maxBytes) return
    const how = repeats === undefined ? "" : " with their references written out"
    throw new TooLarge(`its parameters take over ${maxBytes / 1024} KiB${how}`)
  }

  const follow = (reference: string, beside: Node, place: Place): Schema.Json => {
    spend(reference.length)
    const { name, target } = resolve(reference)
    if (repeats === undefined && !place.isRoot) {
      if (!kept.has(target)) kept.set(target, takeName(name.replace(/[^\w.-]/g, "_") || "_", keptNames))
      return { $ref: `#/$defs/${kept.get(target)}`, ...beside }
    }
    const times = place.within.filter((each) => each === target).length
    if (times > 0 && place.isRoot) throw new Error("its parameters are defined only by a reference to themselves")
    if (times >= (repeats ?? 1) && isNode(target)) {
      const note = `It has the same form as the ${name} that it is a part of.`
      return visit({ ...Struct.pick(target, ["type"]), ...describedAs(beside.description, note) }, place)
    }
    const found = visit(target, { ...place, within: [...place.within, target] })
    return isNode(found) ? joined(found, beside) : found !== false && beside
  }

  const visit = (given: Schema.Json, place: Place): Schema.Json => {
    spend(nodeBytes)
    if (place.depth > maxDepth || place.within.length > maxDepth) {
      throw new TooLarge(`its parameters are nested more than ${maxDepth} deep`)
    }
    if (!isNode(given)) return given === false ? given : given === true || {}
    const { $ref, ...own } = modern(given)
    const node = Record.map(own, (value, keyword) => {
      const isRoot = place.isRoot && alternatives.has(keyword)
      const inner = (child: Schema.Json) => visit(child, { ...place, depth: place.depth + 1, isRoot })
      if (holdsOne.has(keyword)) return inner(value)
      if (alternatives.has(keyword) || keyword === "prefixItems") return listOf(value).map(inner)
      if (!holdsNamed.has(keyword)) return (spend(keyword.length + textBytesOf(value)), value)
      const entries = Object.entries(isNode(value) ? value : {})
      return Object.fromEntries(entries.map(([name, child]) => (spend(name.length), [name, inner(child)])))
    })
    const whole = Predicate.isString($ref) ? follow($ref, node, place) : node
    return repeats !== undefined && isNode(whole) ? forGemini(whole) : whole
  }

  const schema = visit(root, { depth: 0, within: [root], isRoot: true })
  const definitions: Array<readonly [string, Schema.Json]> = []
  // The map grows as its entries are visited.
  for (const [target, name] of kept) definitions.push([name, visit(target, { depth: 0, within: [], isRoot: false })])
  return { schema, $defs: Object.fromEntries(definitions) }
}
