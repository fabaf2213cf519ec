/**
 * A record without any of its words, and still valid. Its ids, numbers and closed values stay, and the names below.
 */
import { Predicate, type SchemaAST } from "effect"
import { idFields } from "./exceptions.ts"
import { fits, schemas } from "./record.ts"

/** Names that the code chose, and no caller or model. A store, a search and a resume go by them. */
const names: ReadonlySet<string> = new Set(
  `session.started/provider provider.ready/provider provider.ready/model provider.error/code agent.changed/agent
  stage.completed/stage stage.completed/model usage/model usage.duration/model usage.duration/source
  tool.requested/call/name tool.started/name backend.tool/name tool.failed/code task.failed/code
  plugin.recorded/name plugin.failed/name guardrail.tripped/name recording.paused/name recording.resumed/name
  phone.connected/carrier phone.connected/direction phone.requested/action phone.settled/action phone.settled/outcome
  turn.retried/cause turn.retried/problem turn.retried/step`.split(/\s+/)
)

/** An end's reason may be anyone's words. */
const codeOrOther = (reason: unknown) => (/^[a-z]{1,24}(?:_[a-z]+){0,4}$/.test(String(reason)) ? reason : "other")

type Blank = (value: unknown) => unknown

const isOptional = (ast: SchemaAST.AST) => ast.context?.isOptional === true

/** What empties a value of this schema, or nothing if such a value holds no words. */
const blankOf = (ast: SchemaAST.AST, path: string): Blank | undefined => {
  switch (ast._tag) {
    case "Literal":
    case "Number":
    case "Boolean":
    case "Undefined":
      return undefined
    case "String":
      if (path === "session.ended/reason") return codeOrOther
      return names.has(path) || idFields.has(path.slice(path.lastIndexOf("/") + 1)) ? undefined : () => ""
    case "Arrays":
      return ast.rest.some((item) => blankOf(item, path)) ? () => [] : undefined
    case "Union": {
      const members = ast.types.map((member) => [member, blankOf(member, path)] as const)
      if (members.every(([, blank]) => blank === undefined)) return undefined
      return (value) => {
        const [member, blank = (same: unknown) => same] = members.find(([each]) => fits(each, value)) ?? []
        return member === undefined ? null : blank(value)
      }
    }
    case "Objects":
      return ast.propertySignatures.length === 0 ? () => ({}) : fieldsOf(ast, path).blank
    default:
      return (value) => (Predicate.isBoolean(value) ? value : null)
  }
}

const fieldsOf = (ast: SchemaAST.Objects, path: string) => {
  const fields = new Map(
    ast.propertySignatures.map(({ name, type }) => {
      const blank = blankOf(type, `${path}/${String(name)}`)
      return [String(name), blank && isOptional(type) ? "drop" : (blank ?? "keep")] as const
    })
  )
  const blankFields = (value: unknown) => {
    const given = value as Record<string, unknown>
    const blanked: Record<string, unknown> = {}
    for (const key in given) {
      const rule = fields.get(key) ?? "drop"
      if (rule !== "drop") blanked[key] = rule === "keep" ? given[key] : rule(given[key])
    }
    return blanked
  }
  return { fields, blankFields, blank: [...fields.values()].some((rule) => rule !== "keep") ? blankFields : undefined }
}

const byType = new Map<string, ReturnType<typeof fieldsOf>>()

/** Of a type that this release does not know, only the fields that every record has are kept. */
const rulesOf = (type: string) => {
  const known = schemas.has(type) && type !== "unknown" ? type : "floor.opened"
  let rules = byType.get(known)
  if (rules === undefined) byType.set(known, (rules = fieldsOf(schemas.get(known) as SchemaAST.Objects, known)))
  return rules
}

/** Whether a record, other than audio, has a field that can hold words. */
export const hasWords = (record: { readonly type: string }): boolean => {
  const { fields } = rulesOf(record.type)
  for (const key in record) if (fields.get(key) !== "keep") return true
  return false
}

export const withoutWords = <A extends { readonly type: string }>(record: A): A =>
  // The rules come from the record's own schema.
  rulesOf(record.type).blankFields(record) as A
