import { cutMarks } from "#common/text"

export type Replace = (text: string) => string

/** How many characters beside a cut are left out, as well as the rest of the word in which they end. */
const margin = 64

/** A tool's status note says in a field of its own that the excerpt before it was cut. */
const statusNoteMark = '","argumentsTruncated":true'

const endMarks = [cutMarks.end, statusNoteMark]

const anyMark = new RegExp(`(${[...endMarks, cutMarks.start].map((mark) => mark.replace(/[[\]]/g, "\\$&")).join("|")})`)

/** A character of a key, an address or an escape, or half of a character. */
const isInWord = (text: string, index: number) => /[\w.@+/=%\\\ud800-\udfff-]/.test(text.charAt(index))

const withoutEnd = (text: string) => {
  let end = Math.max(0, text.length - margin)
  while (isInWord(text, end - 1)) end--
  return text.slice(0, end)
}

const withoutStart = (text: string) => {
  let start = margin
  while (isInWord(text, start)) start++
  return text.slice(start)
}

/**
 * `replace` for text that may hold excerpts. What a cut leaves of a secret no longer matches, so the text beside each cut
 * is left out. That comes after `replace`, so that it cannot cut another secret in two.
 */
export const acrossCuts =
  (replace: Replace): Replace =>
  (text) => {
    const parts = text.split(anyMark)
    if (parts.length === 1) return replace(text)
    const redacted = parts.map((part, index) => {
      if (index % 2 === 1 || part === "") return part
      const replaced = parts[index - 1] === cutMarks.start ? withoutStart(replace(part)) : replace(part)
      return endMarks.includes(parts[index + 1] ?? "") ? withoutEnd(replaced) : replaced
    })
    return redacted.join("")
  }
