import { Predicate } from "effect"
import { asJson } from "#common/text"

/** Only letters and digits, in one case, with a space between words. */
const plain = (text: string) =>
  text
    .normalize("NFKC")
    .toLowerCase()
    .replace(/['’]/g, "")
    .replace(/[^\p{L}\p{M}\p{N}]+/gu, " ")
    .trim()

const segmenter = new Intl.Segmenter(undefined, { granularity: "word" })

export const hasLetters = (text: string): boolean => plain(text) !== ""

/** Whether the words are in the text as whole words, whatever their case and punctuation. A pattern is tried as it is. */
export const hasWords = (text: string, words: string | RegExp): boolean => {
  if (typeof words !== "string") return text.search(words) >= 0
  const [whole, part] = [plain(text), plain(words)]
  const edges = new Set([...Array.from(segmenter.segment(whole), ({ index }) => index), whole.length])
  return [...edges].some((at) => whole.startsWith(part, at) && edges.has(at + part.length))
}

/** An object may have more fields than are expected. A pattern or a function stands for any value that it accepts. */
export const matches = (actual: unknown, expected: unknown): boolean => {
  if (expected instanceof RegExp) return typeof actual === "string" && actual.search(expected) >= 0
  if (Predicate.isFunction(expected)) return Boolean(expected(actual))
  if (Array.isArray(expected)) {
    return (
      Array.isArray(actual) &&
      actual.length === expected.length &&
      expected.every((each, at) => matches(actual[at], each))
    )
  }
  if (!Predicate.isObject(expected)) return actual === expected
  return Predicate.isObject(actual) && Object.entries(expected).every(([key, each]) => matches(actual[key], each))
}

/** A value or an expected one, for people. */
export const show = (value: unknown): string => {
  if (value instanceof RegExp) return String(value)
  if (Predicate.isFunction(value)) return "(a function)"
  if (Array.isArray(value)) return `[${value.map(show).join(", ")}]`
  if (!Predicate.isObject(value)) return value === undefined ? "undefined" : asJson(value)
  const fields = Object.entries(value).map(([key, each]) => `${keyOf(key)}: ${show(each)}`)
  return fields.length === 0 ? "{}" : `{ ${fields.join(", ")} }`
}

/** What `show` gives for JSON is also JavaScript for the same value. */
const keyOf = (key: string) => (key === "__proto__" ? '["__proto__"]' : /^[A-Za-z_]\w*$/.test(key) ? key : asJson(key))
