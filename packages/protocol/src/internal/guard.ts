import { Predicate, Schema, SchemaAST } from "effect"

type Guard = (value: unknown) => boolean

const shapeOf = (ast: SchemaAST.AST): Guard | undefined => {
  switch (ast._tag) {
    case "String":
      return Predicate.isString
    case "Number":
      return Predicate.isNumber
    case "Boolean":
      return Predicate.isBoolean
    case "Undefined":
      return Predicate.isUndefined
    case "Literal":
      return (value) => value === ast.literal
    case "Union":
      return ast.types.map(guardOf).reduce((a, b) => (value) => a(value) || b(value))
    case "Objects": {
      if (ast.indexSignatures.length > 0) return undefined
      const fields = ast.propertySignatures.map(({ name, type }) => ({
        name,
        is: guardOf(type),
        isOptional: SchemaAST.isOptional(type)
      }))
      return (value) => {
        if (!Predicate.isObject(value)) return false
        for (const { is, isOptional, name } of fields) {
          const field = value[name]
          if (field === undefined ? !isOptional : !is(field)) return false
        }
        return true
      }
    }
    default:
      return undefined
  }
}

const filtersOf = (check: SchemaAST.Check<unknown>): ReadonlyArray<SchemaAST.Filter<unknown>> =>
  check._tag === "Filter" ? [check] : check.checks.flatMap(filtersOf)

/**
 * `Schema.is` for parsed JSON, several times faster on the flat records that a log is mostly made of. Effect's own
 * compiler costs more than it saves on an hour's call. `ast` must be a schema's type side.
 */
export const guardOf = (ast: SchemaAST.AST): Guard => {
  const shape = shapeOf(ast)
  if (shape === undefined) return Schema.is(Schema.make(ast))
  const options = {}
  return (ast.checks ?? [])
    .flatMap(filtersOf)
    .reduce<Guard>((is, filter) => (value) => is(value) && filter.run(value, ast, options) === undefined, shape)
}
