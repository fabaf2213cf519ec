import { Effect, JsonPointer, Predicate, Schema } from "effect"
import type { SessionError, ToolSpec } from "effect-duplex/protocol"
import { messageOf } from "#common/text"
import type { Tool } from "../../Tool.ts"
import { invalid } from "../base/errors.ts"
import { checkDuration } from "../base/limits.ts"

const maxTools = 512

/** The parameters as a JSON Schema of an object. Each provider fits that to what its vendor takes. */
const objectSchema = (parameters: Tool["parameters"]): object => {
  if (parameters === undefined) return { type: "object", properties: {} }
  if (!Schema.isSchema(parameters)) return Object.assign({ type: "object" }, parameters)
  const { definitions, schema } = Schema.toJsonSchemaDocument(parameters)
  const resolve = (node: unknown): Record<string, unknown> => {
    if (!Predicate.isObject(node)) return {}
    if (!Predicate.isString(node.$ref)) return node
    return resolve(definitions[JsonPointer.parseUriFragment(node.$ref)?.at(-1) ?? ""])
  }
  // An empty struct is described as "anything but null".
  const isEmpty = (node: Record<string, unknown>) => "not" in node && node.type === undefined
  const isObject = (node: Record<string, unknown>): boolean => {
    const members = node.anyOf ?? node.oneOf
    return Array.isArray(members) ? members.map(resolve).every(isObject) : node.type === "object" || isEmpty(node)
  }
  const root = resolve(schema)
  if (isEmpty(root)) return { type: "object", properties: {} }
  if (!isObject(root)) throw new Error("they must describe an object, as Schema.Struct does")
  return { type: "object", ...root, ...(JSON.stringify(root).includes('"$ref"') && { $defs: definitions }) }
}

/** Checks a session's tools, and describes them for the model. */
export const describeTools = Effect.fnUntraced(function* (
  tools: ReadonlyArray<Tool<unknown>>
): Effect.fn.Return<ReadonlyArray<ToolSpec>, SessionError> {
  if (tools.length > maxTools) {
    return yield* invalid(`A session takes up to ${maxTools} tools, and was given ${tools.length}`)
  }
  const specs = new Map<string, ToolSpec>()
  for (const { description, name, parameters, timeout } of tools) {
    if (!Predicate.isString(name) || !/^[A-Za-z0-9_-]{1,64}$/.test(name) || !Predicate.isString(description)) {
      return yield* invalid(
        `A tool needs a description, and a name of 1 to 64 letters, digits, hyphens or underscores: ${name}`
      )
    }
    if (specs.has(name)) return yield* invalid(`Two tools are called ${name}`)
    if (timeout !== undefined) yield* checkDuration(`The timeout of the tool ${name}`, timeout)
    const schema = yield* Effect.try({
      try: () => Schema.decodeUnknownSync(Schema.JsonObject)(objectSchema(parameters)),
      catch: (error) => invalid(`The parameters of the tool ${name} cannot be used: ${messageOf(error)}`)
    })
    specs.set(name, { name, description, parameters: schema })
  }
  return [...specs.values()]
})

export const checkNames = (
  names: ReadonlyArray<string> | undefined,
  tools: ReadonlyArray<{ readonly name: string }>
): Effect.Effect<void, SessionError> => {
  const unknown = names?.find((name) => !tools.some((tool) => tool.name === name))
  return unknown === undefined
    ? Effect.void
    : Effect.fail(invalid(`The session has no tool called ${unknown}: give it all its tools at the start`))
}
