/**
 * A tool's parameters, from whichever kind of schema: as JSON Schema for the model, and as a check of its arguments.
 */
import { Validator } from "@cfworker/json-schema"
import { Effect, JsonPointer, Predicate, Schema } from "effect"
import type { StandardJSONSchemaV1, StandardSchemaV1 } from "effect/StandardSchema"
import { runHook } from "#common/hook"

export interface Parameters {
  /** Each provider fits it to what its vendor takes. */
  readonly jsonSchema: object
  /** The failure says what is wrong with the arguments. */
  readonly decode: (args: Schema.Json) => Effect.Effect<unknown, string, unknown>
}

const objectSchema = (schema: object, definitions: Readonly<Record<string, unknown>> = {}): object => {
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
  if (!isObject(root)) throw new Error("they must describe an object, as Schema.Struct and z.object do")
  return { type: "object", ...root, ...(JSON.stringify(root).includes('"$ref"') && { $defs: definitions }) }
}

const fromEffect = (schema: Schema.Top): Parameters => {
  const document = Schema.toJsonSchemaDocument(schema)
  // The JSON codec accepts all that the JSON Schema advertises, such as null for an optional field.
  const decode = Schema.decodeUnknownEffect(Schema.toCodecJson(schema), { errors: "all" })
  return {
    jsonSchema: objectSchema(document.schema, document.definitions),
    decode: (args) => Effect.mapError(decode(args), ({ message }) => message)
  }
}

const issueText = ({ message, path = [] }: StandardSchemaV1.Issue) =>
  path.length === 0
    ? message
    : `${path.map((key) => String(typeof key === "object" ? key.key : key)).join(".")}: ${message}`

const fromStandard = (standard: StandardSchemaV1.Props & Partial<StandardJSONSchemaV1.Props>): Parameters => {
  if (standard.jsonSchema === undefined) {
    throw new Error(`this schema of ${standard.vendor} has none. Use zod 4 (not zod/mini), ArkType, or Tool.fromSpec`)
  }
  const { $defs, $schema: _, ...schema } = standard.jsonSchema.input({ target: "draft-2020-12" })
  return {
    jsonSchema: objectSchema(schema, Predicate.isObject($defs) ? $defs : {}),
    decode: (args) =>
      Effect.flatMap(Effect.orDie(runHook(() => standard.validate(args))), (result) =>
        result.issues ? Effect.fail([...result.issues].map(issueText).join("; ")) : Effect.succeed(result.value)
      )
  }
}

/** It throws, with the reason, for a schema that cannot be given to a model. */
export const fromSchema = (schema: unknown = Schema.Struct({})): Parameters => {
  if (Schema.isSchema(schema)) return fromEffect(schema)
  if (Predicate.hasProperty(schema, "~standard")) return fromStandard(schema["~standard"] as StandardSchemaV1.Props)
  throw new Error(
    "they must be one schema, such as Schema.Struct or z.object makes. For a JSON Schema, use Tool.fromSpec"
  )
}

/** Draft 4 and OpenAPI 3.0 mark a bound as exclusive with `true`, and OpenAPI has `nullable`. */
const inTodaysForm = (_: string, node: unknown) => {
  if (!Predicate.isObject(node) || !Predicate.isString(node.type)) return node
  const bound = (mark: unknown, value: unknown) => (Predicate.isBoolean(mark) ? (mark ? value : undefined) : mark)
  return {
    ...node,
    type: node.nullable === true ? [node.type, "null"] : node.type,
    exclusiveMinimum: bound(node.exclusiveMinimum, node.minimum),
    exclusiveMaximum: bound(node.exclusiveMaximum, node.maximum)
  }
}

export const fromJsonSchema = (schema: Schema.JsonObject, checks: boolean): Parameters => {
  const validator = checks ? new Validator(JSON.parse(JSON.stringify(schema), inTodaysForm)) : undefined
  return {
    jsonSchema: { type: "object", ...(schema as object) },
    decode(args) {
      const errors = validator?.validate(args).errors ?? []
      return errors.length === 0 ? Effect.succeed(args) : Effect.fail(errors.map(({ error }) => error).join(" "))
    }
  }
}
