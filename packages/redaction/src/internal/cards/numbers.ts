/**
 * Reads the numbers in a text, written or spelt out.
 */
import { cardIn } from "./issuers.ts"

/** Digits that are written as one, or said as one number, and where they are in their text. */
export interface Group {
  readonly digits: string
  readonly from: number
  readonly to: number
}

/** Groups with only spaces, punctuation or a hesitation between them. One with none is the unread rest of a long text. */
export interface Run extends Group {
  readonly groups: ReadonlyArray<Group>
}

const numbered = (words: string, first = 0, step = 1) =>
  words.split(" ").flatMap((forms, at) => forms.split("|").map((word) => [word, first + step * at] as const))

const english = new Map([
  ...numbered(
    "zero|oh|nought one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen"
  ),
  ...numbered("sixteen seventeen eighteen nineteen", 16),
  ...numbered("twenty thirty forty fifty sixty seventy eighty ninety", 20, 10)
])

/** The ten digits in Spanish, French, German, Italian, Portuguese, Dutch and Hindi, and as Chinese characters. */
const otherDigits = new Map(
  [
    "cero uno dos tres cuatro cinco seis siete ocho nueve",
    "zéro un deux trois quatre cinq six sept huit neuf",
    "null eins zwei|zwo drei vier fünf sechs sieben acht neun",
    "zero uno due tre quattro cinque sei sette otto nove",
    "zero um|uma dois|duas três quatro cinco seis|meia sete oito nove",
    "nul een|één twee drie vier vijf zes zeven acht negen",
    "शून्य एक दो तीन चार पांच|पाँच छह सात आठ नौ",
    "零|〇 一|幺 二 三 四 五 六 七 八 九"
  ].flatMap((words) => numbered(words))
)

/** These are English words too, so they count only in a text that has another foreign digit. */
const ambiguous = new Set(["um", "un", "due", "null", "sept", "otto", "dos", "uma"])

const scales = new Map([
  ["hundred", 100],
  ["thousand", 1000]
])
const repeats = new Map([
  ["double", 2],
  ["triple", 3],
  ["treble", 3]
])

const spelt = [...english.keys(), ...otherDigits.keys()].filter((word) => !ambiguous.has(word))
const [latin, rest] = [true, false].map((is) => spelt.filter((word) => /^[a-z]/.test(word) === is).join("|"))
const anyNumber = new RegExp(String.raw`\p{Nd}|\b(?:${latin})\b|${rest}`, "iu")

/** A quick test that is true of every text with a number. */
export const mayHaveNumber = (text: string): boolean => anyNumber.test(text)

/** Digits that cannot be part of a card: a UUID, an IBAN, a date, a time, an amount, a fraction, a phone number with its country, or a count. */
const otherThings = new RegExp(
  [
    String.raw`\b[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}\b`,
    String.raw`\b[a-z]{2}\d\d(?: ?[a-z]{4})?(?: ?\d{4}){2,7}(?: ?\d{1,3})?\b`,
    String.raw`(?<![\d-])(?:19|20)\d\d-[01]\d-[0-3]\d(?![\d-])`,
    String.raw`(?<![\d/.-])[0-3]?\d[/.-][0-3]?\d[/.-](?:19|20)\d\d(?![/.-]?\d)`,
    String.raw`(?<!\d)[012]?\d(?::[0-5]\d){2}(?!\d)`,
    String.raw`\b(?:\d\d?|${latin}) (?:digits?|numbers|sec(?:ond)?s?)\b`,
    String.raw`(?<=\b(?:first|next|last|final|other) )(?:[3-8]|three|four|five|six|eight)(?= (?:are|is|\d{3})|:|, \d{3})`,
    String.raw`\p{Sc} ?\d{1,9}(?:[,.]\d{2,3})*(?!\d)`,
    String.raw`(?<![\d.])\d{1,9}\.\d{7,}(?![\d.])`,
    String.raw`\+\d(?:[ ()-]{0,2}\d){6,13}(?![ -]?\d)`
  ].join("|"),
  "giu"
)

/** One alone may be a recogniser's way to write two numbers, such as "twelve twenty-seven". */
const clockTime = /(?<!\d)[012]?\d:[0-5]\d(?!\d)/g

const blanked = (thing: string) => "#".repeat(thing.length)

const withoutOtherThings = (given: string) => {
  const text = given.replace(otherThings, blanked)
  return (text.match(clockTime)?.length ?? 0) > 1 ? text.replace(clockTime, blanked) : text
}

const token = /\p{Nd}+|\p{Script=Han}|[\p{L}\p{M}]+/gu
const between = /^(?:[\s\p{Pd}\p{Cf}.,:/()…·•_，、]|\b(?:uh|um|er|erm|hmm?|ah|dash|hyphen|slash|space)\b){0,12}$/iu

/** In every script the ten digits are consecutive characters. */
const digitOf = (character: string) => {
  const code = character.codePointAt(0) ?? 0
  let value = 0
  while (/\p{Nd}/u.test(String.fromCodePoint(code - value - 1))) value++
  return value % 10
}

/** Digits inside a word belong to some code, unless there are enough for a card and the code is not hexadecimal. */
const isInCode = (text: string, from: number, to: number) =>
  to - from < 13
    ? /[a-z]/i.test(text.charAt(from - 1) + text.charAt(to))
    : /^[a-f](?![g-z])/i.test(text.slice(to, to + 2))

/** A number that is being said. It takes more while that is under `room`, as "forty" takes "five". */
interface Said {
  value: number
  room: number
  readonly from: number
  to: number
}

const groupsIn = (text: string): ReadonlyArray<Group> => {
  const groups: Array<Group> = []
  const tokens = [...text.matchAll(token)].map(({ 0: word, index }) => ({
    word: word.toLowerCase(),
    from: index,
    to: index + word.length
  }))
  const isForeign = tokens.some(({ word }) => otherDigits.has(word) && !english.has(word) && !ambiguous.has(word))
  let said: Said | undefined
  let repeat: { readonly count: number; readonly from: number } | undefined
  const settle = () => {
    if (said !== undefined) groups.push({ digits: String(said.value), from: said.from, to: said.to })
    said = undefined
  }
  for (const [at, { from, to, word }] of tokens.entries()) {
    const next = tokens[at + 1]?.word ?? ""
    const isZero = word === "o" && !isForeign && (english.has(next) || /^\d/.test(next))
    const isRepeated = repeat !== undefined && /^\d$/.test(word)
    const value = isRepeated
      ? Number(word)
      : (english.get(isZero ? "oh" : word) ?? (isForeign ? otherDigits.get(word) : undefined))
    const [scale, count] = [scales.get(word), repeats.get(word)]
    if (said !== undefined && !/^[ -]$/.test(text.slice(said.to, from))) settle()
    if (said !== undefined && scale !== undefined) {
      const thousands = said.value - (said.value % 1000)
      Object.assign(said, { value: thousands + (said.value - thousands) * scale, room: scale, to })
    } else if (said !== undefined && word === "and" && said.room >= 100) {
      said.to = to
    } else if (said !== undefined && value !== undefined && value > 0 && value < said.room) {
      Object.assign(said, { value: said.value + value, room: value >= 20 ? 10 : 0, to })
    } else {
      settle()
      if (value !== undefined && repeat !== undefined) {
        groups.push({ digits: `${value}`.repeat(repeat.count), from: repeat.from, to })
      } else if (value !== undefined) said = { value, room: value >= 20 ? 10 : 0, from, to }
      else if (/^\p{Nd}/u.test(word) && !isInCode(text, from, to)) {
        groups.push({ digits: word.replace(/[^0-9]/gu, (other) => `${digitOf(other)}`), from, to })
      }
    }
    repeat = count === undefined ? undefined : { count, from }
  }
  settle()
  return groups
}

export const runOf = (groups: ReadonlyArray<Group>): Run => ({
  groups,
  digits: groups.map(({ digits }) => digits).join(""),
  from: groups[0]?.from ?? 0,
  to: groups.at(-1)?.to ?? 0
})

/** Of a text longer than this, such as a file, only the surroundings of a number with enough digits for a card are read. */
export const longText = 4096

const longNumber = new RegExp(
  String.raw`(?<!\p{Nd})\p{Nd}(?:[ .-]?\p{Nd}){12,28}|\b(?:(?:${latin})[ ,-]{1,2}){8}`,
  "giu"
)

/** So much is read on either side of each. A text with more of them is not read to its end. */
const [surroundings, maxLongNumbers] = [100, 300]

/** Whether a written number begins with a card's, which most ids and times do not. */
const beginsWithCard = (written: string) => {
  const digits = written.replace(/[ .-]/g, "")
  return (
    /\D/.test(digits) || [13, 14, 15, 16, 17, 18, 19].some((length) => cardIn(digits.slice(0, length)) !== undefined)
  )
}

const nearLongNumbers = (text: string) => {
  const parts: Array<string> = []
  let end = 0
  for (const { 0: found, index } of text.matchAll(longNumber)) {
    if (!beginsWithCard(found)) continue
    if (parts.length === maxLongNumbers) return { text: parts.join(""), unreadFrom: Math.min(index, end) }
    const from = Math.max(end, index - surroundings)
    parts.push("#".repeat(from - end) + text.slice(from, (end = Math.max(end, index + found.length + surroundings))))
  }
  return { text: parts.join("") }
}

export const runsIn = (given: string): ReadonlyArray<Run> => {
  if (!mayHaveNumber(given)) return []
  const read = given.length > longText ? nearLongNumbers(given) : { text: given }
  const text = withoutOtherThings(read.text)
  const runs: Array<Array<Group>> = []
  for (const group of groupsIn(text)) {
    const run = runs.at(-1)
    if (run !== undefined && between.test(text.slice(run.at(-1)?.to, group.from))) run.push(group)
    else runs.push([group])
  }
  const rest =
    read.unreadFrom === undefined ? [] : [{ groups: [], digits: "", from: read.unreadFrom, to: given.length }]
  return [...runs.map(runOf), ...rest]
}

const filler = /^(?:uh|um|er|erm|hmm?|ah|ok|okay|yes|yeah|and|then|next|so)$/i

/** Those that only lead from one part of a number to the next do not count. */
export const countWords = (text: string): number =>
  text.match(/[\p{L}\p{M}'’]+/gu)?.filter((word) => !filler.test(word)).length ?? 0
