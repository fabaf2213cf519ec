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

/** The issue, if there is one, with the field that says what kind of thing an object is. */
const kindIssue = (issue: SchemaIssue.Issue) =>
  (issue._tag === "Composite" ? issue.issues : [issue]).find(
    (each) => each._tag === "Pointer" && (each.path[0] === "type" || each.path[0] === "role")
  )

/** The one issue to report. Of a union's members, the one meant is of the right kind, and got furthest. */
const locate = (issue: SchemaIssue.Issue, path: Found["path"]): Found => {
  if (issue._tag === "Pointer") return locate(issue.issue, [...path, ...issue.path])
  if (issue._tag === "Composite") return locate(kindIssue(issue) ?? issue.issues[0], path)
  if (issue._tag !== "AnyOf") return { path, issue }
  const meant = issue.issues.filter((member) => kindIssue(member) === undefined)
  const found = (meant.length > 0 ? meant : issue.issues).map((member) => locate(member, path))
  const [furthest = { path, issue }] = found.toSorted((a, b) => b.path.length - a.path.length)
  // What one member expects would mislead, if the others would do as well.
  return meant.length === 0 && found.length > 1 ? { path: furthest.path, issue } : furthest
}

const format = SchemaIssue.makeFormatterDefault()

const refusalOf = (error: Schema.SchemaError): Refusal => {
  const { issue, path } = locate(error.issue, [])
  const param = cutUtf8(
    path.map((key, at) => (typeof key === "number" ? `[${key}]` : `${at > 0 ? "." : ""}${String(key)}`)).join(""),
    300
  )
  if (issue._tag === "UnexpectedKey") return ["unknown_parameter", `Unknown field ${param}`, param]
  if (issue._tag === "MissingKey") return ["missing_required_parameter", `Missing field ${param}`, param]
  // A short list of what would do is worth giving, but not one of every event or of each member's complaint.
  const isLong = issue._tag === "AnyOf" && (param === "" || issue.issues.length > 0)
  const message = isLong ? "it is of no known type" : cutUtf8(oneLine(format(issue)), 500)
  return param === ""
    ? ["invalid_value", `Invalid request: ${message}`]
    : ["invalid_value", `Invalid ${param}: ${message}`, param]
}

/** Reads a request, or says which field is at fault. */
export const readerOf = <Request>(schema: Schema.Decoder<Request>, unknownFields: "ignore" | "error") => {
  const decode = Schema.decodeUnknownResult(schema, { onExcessProperty: unknownFields, errors: "all" })
  return (frame: unknown): Result.Result<Request, Refusal> => Result.mapError(decode(frame), refusalOf)
}
