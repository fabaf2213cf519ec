import { Predicate, Redacted } from "effect"
import { NodeBuffer } from "./bytes.ts"

const encoder = new TextEncoder()

/** The size of `text` as UTF-8. */
export const utf8Length = (text: string): number => NodeBuffer?.byteLength(text) ?? encoder.encode(text).length

/**
 * The longest start of `text` that fits in `maxBytes` of UTF-8, cut between characters. Text that can reach a record is
 * cut with `excerpt` instead.
 */
export const cutUtf8 = (text: string, maxBytes: number): string =>
  text.slice(0, encoder.encodeInto(text, new Uint8Array(maxBytes)).read)

/**
 * These stand where text was cut off, at its end or its start. A cut can leave part of a secret that no pattern would
 * match, so a redaction leaves out what is next to them.
 */
export const cutMarks = { end: " […]", start: "[…] " }

/** `text`, or its start and a mark if it is over `maxBytes`. Unlike a slice, that does not keep the whole alive. */
export const shorten = (text: string, maxBytes: number): string => {
  if (text.length * 3 <= maxBytes) return text
  const bytes = new Uint8Array(maxBytes)
  const { read, written } = encoder.encodeInto(text, bytes)
  return read === text.length ? text : new TextDecoder().decode(bytes.subarray(0, written)) + cutMarks.end
}

/** `text`, or its start and a mark, within `maxBytes` in all. */
export const excerpt = (text: string, maxBytes: number): string =>
  cutUtf8(text, maxBytes) === text ? text : shorten(text, maxBytes - utf8Length(cutMarks.end))

/** `text`, or a mark and its end, within `maxLength` characters in all. */
export const endExcerpt = (text: string, maxLength: number): string =>
  text.length <= maxLength ? text : cutMarks.start + text.slice(cutMarks.start.length - maxLength)

/** Joins the lines of a message. */
export const oneLine = (text: string): string => text.replace(/\s+/g, " ").trim()

/** What an error says about itself, without its stack. */
export const messageOf = (error: unknown): string => {
  if (Predicate.isString(error)) return error
  if (Predicate.hasProperty(error, "message") && Predicate.isString(error.message) && error.message !== "") {
    return error.message
  }
  if (Predicate.hasProperty(error, "_tag") && Predicate.isString(error._tag)) return error._tag
  if (Predicate.hasProperty(error, "code") && Predicate.isString(error.code)) return error.code
  return "an error with no message"
}

/** What the operating system said about a file, without the call and the path that it repeats. */
export const systemMessage = (error: { readonly cause?: unknown }): string =>
  messageOf(error.cause ?? error).replace(/^(E[A-Z]+): (.*?)(, \w+( '.*')?)?$/, "$2 ($1)")

/** About how much memory the text in a value takes. */
export const textBytesOf = (value: unknown): number => {
  if (typeof value === "string") return value.length
  if (typeof value !== "object" || value === null) return 8
  let bytes = 0
  for (const name in value) bytes += textBytesOf((value as Record<string, unknown>)[name])
  return bytes
}

/** Control characters can move the cursor or retitle a terminal's window, and direction marks can reorder a line. */
const unsafe = /[\p{Cc}\u2028\u2029\u202a-\u202e\u2066-\u2069]/gu

const escape = (character: string) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`

/** One line that is safe to show on a terminal. */
export const asText = (line: string): string => line.replace(/[\t\r\n]+/g, " ").replace(unsafe, escape)

/** JSON that is safe to show on a terminal. It parses to the same value as that of `JSON.stringify`. */
export const asJson = (value: unknown, indent?: number): string =>
  JSON.stringify(value, null, indent).replace(unsafe, (character) =>
    character === "\n" ? character : escape(character)
  )

export const reveal = (value: string | Redacted.Redacted): string =>
  Redacted.isRedacted(value) ? Redacted.value(value) : value
