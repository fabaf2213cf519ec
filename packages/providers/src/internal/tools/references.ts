import { JsonPointer, Predicate, type Schema } from "effect"
import { shorten } from "#common/text"
import { isNode, type Node } from "./schemaNode.ts"

/** The schemas that a reference can name with no path: by `$id`, or by `#` and an `$anchor`. */
const namedIn = (root: Node) => {
  const named = new Map<string, Node>()
  const found = new Set<unknown>([root])
  for (const value of found) {
    if (isNode(value) && Predicate.isString(value.$id)) named.set(value.$id, value)
    if (isNode(value) && Predicate.isString(value.$anchor)) named.set(`#${value.$anchor}`, value)
    if (Predicate.isObjectOrArray(value)) for (const child of Object.values(value)) found.add(child)
  }
  return named
}

const childOf = (parent: unknown, key: string): unknown =>
  Predicate.isObjectOrArray(parent) && Object.hasOwn(parent, key) ? Reflect.get(parent, key) : undefined

/** Some generators do not escape a name such as `Page<Item>`, which a strict reader would refuse. */
const pathOf = (reference: string) =>
  JsonPointer.parseUriFragment(reference) ??
  (reference.startsWith("#/") ? reference.split("/").slice(1).map(JsonPointer.unescapeToken) : undefined)

/** Finds what a `$ref` in `root` stands for, and a name for that. It throws if there is nothing, and never fetches. */
export const makeResolver = (root: Node) => {
  let named: ReadonlyMap<string, Node> | undefined
  return (reference: string): { readonly target: Schema.Json; readonly name: string } => {
    const path = pathOf(reference)
    const target = path === undefined ? (named ??= namedIn(root)).get(reference) : path.reduce<unknown>(childOf, root)
    if (isNode(target) || Predicate.isBoolean(target)) {
      return { target, name: path === undefined ? reference : (path.at(-1) ?? "parameters") }
    }
    // The query of a URL may hold a key.
    const shown = shorten(reference.replace(/\?.*|(?<=\/\/)[^/]*@/gs, ""), 200)
    throw new Error(`its parameters refer to ${shown}, which is not a part of their schema`)
  }
}
