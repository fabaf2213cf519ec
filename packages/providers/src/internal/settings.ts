/**
 * What the adapters' options have in common: how they are checked, merged for a session, and applied to a frame.
 */
import { Predicate, Result, Schema, SchemaIssue } from "effect"
import type { ProviderSettings } from "effect-duplex"
import type { ProviderError } from "effect-duplex/protocol"
import { toJson } from "#common/json"
import { messageOf, oneLine } from "#common/text"
import { invalidConfig, withoutUnset } from "./endpoint.ts"

/** A frame of a vendor's protocol. Its shape is the vendor's, so it is not typed here. */
// oxlint-disable-next-line typescript/no-explicit-any
export type Frame = Record<string, any>

/** Changes the frame that configures a connection. It gets a copy, and gives the frame to send. */
export type Configure = (frame: Frame) => Frame

/** The options that some schemas check, as a type. */
export type Settings<Fields extends Schema.Struct.Fields> = Schema.Struct.Type<Fields>

/** The options that belong to a layer, and that one session cannot change. */
export type LayerOnly = "apiKey" | "url" | "headers" | "handshakeTimeout" | "pingTimeout" | "model" | "apiVersion"

const { Finite, Int, Literals, String, Struct, Union, Unknown, optional } = Schema

export const between = (minimum: number, maximum: number) => Finite.check(Schema.isBetween({ minimum, maximum }))
export const atLeast = (least: number) => Int.check(Schema.isGreaterThanOrEqualTo(least))
export const Words = Schema.Array(Schema.NonEmptyString).check(Schema.isMaxLength(1000))
export const HostedTools = Schema.Array(Schema.Record(String, Unknown)).check(Schema.isMaxLength(128))
/** `auto` leaves it to the model. */
export const ToolChoice = Union([Literals(["auto", "none", "required"]), Struct({ name: String })])

/** A tool choice in the form that OpenAI's protocols take. After a handoff, a tool that was forced may be gone. */
export const choiceOf = (
  choice: typeof ToolChoice.Type | undefined,
  tools: ReadonlyArray<{ readonly name: string }>
) => {
  if (!Predicate.isObject(choice)) return choice
  return tools.some(({ name }) => name === choice.name) ? { type: "function", name: choice.name } : "auto"
}

/** The Realtime protocol's turn detection by silence. */
export const serverDetection = {
  type: Schema.Literal("server"),
  threshold: optional(between(0, 1)),
  prefixPaddingMs: optional(atLeast(0)),
  silenceDurationMs: optional(atLeast(0))
}

export const commonSettings = {
  /** The voice for sessions that set none. Default: the vendor's. */
  voice: optional(String),
  /** Changes the frame that configures a connection, for a setting that has no option here. */
  configure: optional(Schema.declare((f): f is Configure => Predicate.isFunction(f), { expected: "a function" }))
}

/** `endpoint.ts` checks the values of most of these, without quoting them. */
export const layerOnly = {
  apiKey: optional(Unknown),
  url: optional(Unknown),
  headers: optional(Unknown),
  handshakeTimeout: optional(Unknown),
  pingTimeout: optional(Unknown),
  model: optional(String)
}

const issuesOf = SchemaIssue.makeFormatterStandardSchemaV1()

/** Says which option is wrong, if one is. It never quotes a value, which may be a key. */
export const problemWith = (fields: Schema.Struct.Fields, options: object): string | undefined => {
  const given = withoutUnset(options)
  const unknown = Object.keys(given).find((name) => !Object.hasOwn(fields, name))
  if (unknown !== undefined) return `does not take the option ${unknown} here`
  const decoder = Struct(fields) as unknown as Schema.Decoder<unknown>
  const decoded = Schema.decodeUnknownResult(decoder, { onExcessProperty: "error" })(given)
  if (Result.isSuccess(decoded)) return undefined
  const { message, path = [] } = issuesOf(decoded.failure.issue).issues[0] ?? { message: "" }
  const name = path.map((step) => globalThis.String(Predicate.isObject(step) ? step.key : step)).join(".")
  return `does not take this ${name}: ${oneLine(message)}`
}

/** The settings, among a session's, that are for this adapter. */
export const settingsFor = (id: string, all: ReadonlyArray<ProviderSettings> = []): ReadonlyArray<object> =>
  all.flatMap(({ provider, settings }) => (provider === id ? [settings] : []))

/** A session's settings replace the layer's, but `backend` and `transcription` field by field, and `configure` runs after. */
export const merged = <Options extends { readonly configure?: Configure | undefined }>(
  options: Options,
  settings: object
): Options => {
  const [base, changes]: [Frame, Frame] = [options, withoutUnset(settings)]
  for (const name of ["backend", "transcription"]) {
    if (Predicate.isObject(changes[name])) changes[name] = { ...base[name], ...withoutUnset(changes[name]) }
  }
  const [first, then] = [options.configure, changes.configure as Configure | undefined]
  return { ...options, ...changes, ...(first && then && { configure: (frame: Frame) => then(first(frame)) }) }
}

/** More than any vendor takes as a configuration. */
const maxFrameBytes = 8 * 1024 * 1024

/** The frame as the user's function leaves it. */
export const configured = (frame: object, configure: Configure | undefined): Result.Result<Frame, ProviderError> => {
  if (configure === undefined) return Result.succeed(frame)
  const refusal = (what: string) => invalidConfig(`The function configure ${what}`, "configure_failed")
  return Result.try({
    try: (): unknown => configure(JSON.parse(JSON.stringify(frame))),
    catch: (error) => refusal(`threw: ${messageOf(error)}`)
  }).pipe(
    Result.flatMap((given) =>
      Result.mapError(toJson(given, maxFrameBytes), ({ message }) => refusal(`gave a frame that ${message}`))
    ),
    Result.flatMap((json) =>
      Predicate.isObject(json) ? Result.succeed(json) : Result.fail(refusal("must return the frame"))
    )
  )
}
