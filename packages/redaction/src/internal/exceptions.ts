/**
 * The strings that a log needs in order to be resumed, replayed and reported. Any that is not named here is redacted.
 */
import { Predicate, Result } from "effect"
import * as Base64 from "effect/encoding/Base64"
import type { Replace } from "./cuts.ts"
import { redactJson, withDistinctKeys } from "./json.ts"

/**
 * Fields that tie records to each other, to audio, and to what the vendor, the client and durable tasks know them by.
 * They are kept whole: a vendor's id, or a digest, can look like a card number.
 */
export const idFields: ReadonlySet<string> = new Set([
  "id",
  "sessionId",
  "earlierSessionId",
  "once",
  "correlationId",
  "causationId",
  "callId",
  "firstCallId",
  "vendorCallId",
  "taskId",
  "streamId",
  "contextId",
  "delegationId",
  "responseId",
  "toolId",
  "requestId",
  "carrierCallId",
  "tokenHash"
])

type Rule = (value: unknown, replace: Replace) => unknown

const forText =
  (rule: (text: string, replace: Replace) => string): Rule =>
  (value, replace) =>
    Predicate.isString(value) ? rule(value, replace) : redactJson(value, replace)

/** A date or a version has up to 8 digits in a row. */
const hasLongNumber = (text: string) => /(?:\d[_./-]?){9}/.test(text)

const hidesLetters = (replace: Replace) => replace("a") !== "a"

/**
 * Redacts an identifier, such as a model's name. It is kept if `replace` hides all digits or all text, and redacted if
 * `replace` matches a word in it.
 */
const label = (text: string, replace: Replace): string => {
  const letters = text.replace(/\d/g, "")
  const isLabel = /^[A-Za-z_$#][\w$./+-]{0,127}$/.test(text) && !hasLongNumber(text)
  return isLabel && (hidesLetters(replace) || replace(letters) === letters) ? text : replace(text)
}

/** A reason may be anyone's words, or one of the harness's codes. */
const reason = forText((text, replace) =>
  /^(?:[a-z]+(?:_[a-z]+)+|abandoned|closed|withdrawn)$/.test(text) ? label(text, replace) : replace(text)
)

/** A resume finds the host's tools by name, and a replay needs names that are valid. */
const toolName = forText((text, replace) => {
  if (!/^[\w-]{1,64}$/.test(text)) return replace(text)
  return hasLongNumber(text) ? replace(text).replace(/[^\w-]/g, "_") || "_" : text
})

/** An attachment that is text is redacted as text. Any other cannot be read, and is left out if its base64 is a match. */
const attachment = forText((data, replace) => {
  const decoder = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true })
  const text = Result.flatMap(Base64.decode(data), (bytes) => Result.try(() => decoder.decode(bytes)))
  if (Result.isSuccess(text)) return Base64.encode(replace(text.success))
  // A replacement of all letters or all digits matches any base64.
  const isChance = (hidesLetters(replace) || replace("7") !== "7") && !/\d{13}/.test(data)
  return isChance || replace(data) === data ? data : ""
})

const namingKeywords = new Set(["type", "required", "format", "$ref"])

/** A tool's JSON Schema stays valid: a bound or a pattern that would be changed is left out. */
const jsonSchema: Rule = (value, replace) => {
  if (Array.isArray(value)) return value.map((item) => jsonSchema(item, replace))
  if (!Predicate.isObject(value)) return redactJson(value, replace)
  const entries = Object.entries(value).flatMap(([key, item]): Array<[string, unknown]> => {
    const isExact = Predicate.isNumber(item) || (Predicate.isString(item) && ["pattern", "$schema"].includes(key))
    const isName = namingKeywords.has(key) && !Predicate.isObject(item)
    const redacted = isName ? redactJson(item, (text) => label(text, replace)) : jsonSchema(item, replace)
    return isExact && redacted !== item ? [] : [[label(key, replace), redacted]]
  })
  return withDistinctKeys(entries)
}

const at = (rule: Rule, ...paths: ReadonlyArray<string>) => paths.map((path) => [path, rule] as const)

/** By the record's type and the keys that lead to the field. The items of a list share its path. */
export const rules: ReadonlyMap<string, Rule> = new Map([
  ...at(
    toolName,
    "session.started/tools/name",
    "session.started/activeTools",
    "agent.changed/tools",
    "tool.requested/call/name",
    "tool.started/name"
  ),
  ...at(
    forText(label),
    "session.started/provider",
    "session.started/voice",
    "provider.ready/provider",
    "provider.ready/model",
    "provider.error/code",
    "stage.completed/model",
    "stage.completed/stage",
    "usage/model",
    "usage.duration/model",
    "usage.duration/source",
    "delegation.created/target",
    "message.input/parts/mediaType",
    "phone.connected/carrier",
    "phone.connected/direction",
    "phone.connected/answeredBy",
    "phone.requested/action",
    "phone.settled/action",
    "phone.settled/outcome",
    "tool.failed/code",
    "task.failed/code"
  ),
  ...at(reason, "session.ended/reason", "tool.cancelled/reason", "task.cancelled/reason"),
  // A resume finds what a plugin recorded by its name.
  ...at((name) => name, "plugin.recorded/name", "plugin.failed/name"),
  ...at(attachment, "message.input/parts/data"),
  ...at(jsonSchema, "session.started/tools/parameters")
])
