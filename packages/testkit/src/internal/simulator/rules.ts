/**
 * The parts from which each vendor's rules for a request are written, and how a broken rule is reported.
 */
import { Result, Schema, SchemaIssue, Struct } from "effect"
import { cutUtf8, oneLine } from "#common/text"
import type { Refusal } from "./vendor.ts"

/** The same fields, each of which may be left out. */
export const optionals = <Fields extends Schema.Struct.Fields>(fields: Fields) => Struct.map(fields, Schema.optional)

/** An object whose fields may all be left out. */
export const Settings = <Fields extends Schema.Struct.Fields>(fields: Fields) => Schema.Struct(optionals(fields))

/** One of these names, which spaces separate. */
export const OneOf = (names: string) => Schema.Literals(names.trim().split(/\s+/))

export const Between = (minimum: number, maximum: number) => Schema.Finite.check(Schema.isBetween({ minimum, maximum }))

export const Strings = Schema.Array(Schema.String)

/** An object of one of these types, whose other fields are not checked. */
export const Unchecked = <const Types extends ReadonlyArray<string>>(types: Types) =>
  Schema.StructWithRest(Schema.Struct({ type: Schema.Literals(types) }), [Schema.Record(Schema.String, Schema.Unknown)])

type Found = { readonly path: ReadonlyArray<PropertyKey>; readonly issue: SchemaIssue.Issue }

/** Of a union's members, the one that got furthest is taken to be the one that was meant. */
const deepest = (issue: SchemaIssue.Issue, path: Found["path"]): Found => {
  if (issue._tag === "Pointer") return deepest(issue.issue, [...path, ...issue.path])
  const inner = issue._tag === "Composite" || issue._tag === "AnyOf" ? issue.issues : []
  const found = inner.map((each) => deepest(each, path))
  return found.toSorted((a, b) => b.path.length - a.path.length)[0] ?? { path, issue }
}

const format = SchemaIssue.makeFormatterDefault()

const refusalOf = (error: Schema.SchemaError): Refusal => {
  const { issue, path } = deepest(error.issue, [])
  const param = cutUtf8(
    path.map((key, at) => (typeof key === "number" ? `[${key}]` : `${at > 0 ? "." : ""}${String(key)}`)).join(""),
    300
  )
  if (issue._tag === "UnexpectedKey") return ["unknown_parameter", `Unknown field ${param}`, param]
  if (issue._tag === "MissingKey") return ["missing_required_parameter", `Missing field ${param}`, param]
  const message = cutUtf8(oneLine(format(issue)), 500)
  return param === "" ? ["invalid_value", message] : ["invalid_value", `Invalid ${param}: ${message}`, param]
}

/** Reads a request, or says which field is at fault. */
export const readerOf = <Request>(schema: Schema.Decoder<Request>, unknownFields: "ignore" | "error") => {
  const decode = Schema.decodeUnknownResult(schema, { onExcessProperty: unknownFields })
  return (frame: unknown): Result.Result<Request, Refusal> => Result.mapError(decode(frame), refusalOf)
}
