/**
 * Redacts a record by walking its schema, so that a new type or field is covered as soon as it exists.
 */
import { Predicate, Schema, SchemaAST } from "effect"
import { SessionEvent } from "effect-duplex/protocol"
import type { Replace } from "./cuts.ts"
import { idFields, rules } from "./exceptions.ts"
import { redactJson, withDistinctKeys } from "./json.ts"

export const schemas = new Map<string, SchemaAST.AST>(
  SessionEvent.members.map((member) => [member.fields.type.literal, SchemaAST.toEncoded(member.ast)])
)

const guards = new WeakMap<SchemaAST.AST, (value: unknown) => boolean>()

export const fits = (ast: SchemaAST.AST, value: unknown): boolean => {
  const guard = guards.get(ast) ?? Schema.is(Schema.make<Schema.Top>(ast))
  guards.set(ast, guard)
  return guard(value)
}

/** A string that must have a form, as a media type must, gets the first stand-in that has it. */
const inForm = (ast: SchemaAST.AST, given: string, redacted: unknown): unknown => {
  if (ast.checks === undefined || redacted === given) return redacted
  const masks = ["0", "1"].map((digit) => given.replace(/\p{L}/gu, "x").replace(/\p{N}/gu, digit))
  return [redacted, "", ...masks].find((each) => fits(ast, each)) ?? redacted
}

const walkFields = (ast: SchemaAST.Objects, value: object, path: string, replace: Replace) =>
  withDistinctKeys(
    Object.entries(value).map(([key, item]) => {
      const field = ast.propertySignatures.find(({ name }) => name === key)
      if (field === undefined) return [replace(key), redactJson(item, replace)]
      return [
        key,
        idFields.has(key) && Predicate.isString(item) ? item : walk(field.type, item, `${path}/${key}`, replace)
      ]
    })
  )

const walk = (ast: SchemaAST.AST | undefined, value: unknown, path: string, replace: Replace): unknown => {
  if (ast?._tag === "Union") {
    return walk(
      ast.types.find((member) => fits(member, value)),
      value,
      path,
      replace
    )
  }
  if (ast?._tag === "Literal" || ast?._tag === "Number") return value
  if (ast?._tag === "Arrays" && Array.isArray(value)) {
    return value.map((item, index) => walk(ast.elements[index] ?? ast.rest[0], item, path, replace))
  }
  if (ast?._tag === "Objects" && ast.propertySignatures.length > 0 && Predicate.isObject(value)) {
    return walkFields(ast, value, path, replace)
  }
  const redacted = (rules.get(path) ?? redactJson)(value, replace)
  return ast !== undefined && Predicate.isString(value) ? inForm(ast, value, redacted) : redacted
}

/** Closed literals, the schema's own keys and numbers, and the `exceptions` stay. All else goes through `replace`. */
export const redactRecord = <A extends { readonly type: string }>(record: A, replace: Replace): A =>
  // The walk gives a value of the same schema, which the compiler cannot see.
  walk(schemas.get(record.type) ?? schemas.get("unknown"), record, record.type, replace) as A
