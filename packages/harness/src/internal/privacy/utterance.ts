/**
 * The records that make up one thing that was said, typed or keyed, and the forms in which they may be stored.
 */
import { applyToStored, type Redactable } from "#redaction/apply"
import { cardLabel, type Hidden, type Line, masked } from "#redaction/cards/find"
import { longText, type Run, runOf, runsIn } from "#redaction/cards/numbers"
import { redactRecord } from "#redaction/record"
import type { TextRecord } from "./records.ts"
import type { Span } from "./silencer.ts"
import type { Period } from "./speechTimes.ts"

/** After this pause, a key begins another number. */
const keyPauseMs = 3000

/** A fragment that comes after this pause begins another word. */
export const wordPauseMs = 1500

/** How long before its record a key or a fragment may have sounded. The agent's may also sound that long after. */
const reachMs = { "key.pressed": 3000, "transcript.fragment": 5000 }

/** Fields of a tool's JSON that hold a card's expiry or code, whatever their form. */
const detailKey = /^(?:card_?)?(?:cv[vc]2?|csc|security_?code|exp(?:ir(?:y|es|ation))?_?(?:date|month|year)?)$/i

const withoutDetails = (key: string, value: unknown) =>
  detailKey.test(key) && (typeof value === "string" || typeof value === "number") ? cardLabel : value

/** A record's strings, other than its ids and names. */
const stringsOf = (record: TextRecord) => {
  const strings: Array<string> = []
  redactRecord(record, (text) => (strings.push(text), text))
  return [...new Set(strings)]
}

/** Each string without its hidden parts, whose places are those in all the strings joined. */
const maskedEach = (strings: ReadonlyArray<string>, hidden: ReadonlyArray<Hidden>) => {
  const left = hidden.toSorted((a, b) => b.from - a.from)
  const forms = new Map<string, string>()
  let offset = 0
  for (const text of strings) {
    const own: Array<Hidden> = []
    while ((left.at(-1)?.from ?? Infinity) <= offset + text.length) own.push(left.pop() as Hidden)
    if (own.length > 0) forms.set(text, masked(text, own, offset))
    offset += text.length + 1
  }
  return forms
}

const textOf = (record: TextRecord) =>
  record.type === "key.pressed"
    ? record.key
    : record.type === "transcript.delta"
      ? record.delta
      : (record as { readonly text: string }).text

const withText = (record: TextRecord, text: string): TextRecord => {
  const field = record.type === "key.pressed" ? "key" : record.type === "transcript.delta" ? "delta" : "text"
  return text === textOf(record) ? record : { ...record, [field]: text, redacted: true }
}

export class Utterance implements Line {
  readonly source: Line["source"]
  readonly streamId: string | undefined
  text = ""
  atMs = 0
  question = ""
  isSettled = true
  /** When it was said, if it was. Keys and fragments have times of their own. */
  period: Period | undefined
  /** The parts of `text` that are of a card, and those that the user's redaction hides. */
  hidden: ReadonlyArray<Hidden> = []
  redacted: ReadonlyArray<Hidden> = []
  /** Its deltas, fragments or keys, each with where it begins in `text`. */
  readonly #pieces: Array<{ readonly record: TextRecord; readonly offset: number }> = []
  /** The record that has all its text, which then replaces that of the pieces. */
  #whole: TextRecord | undefined
  #runs: ReadonlyArray<Run> | undefined

  constructor(source: Line["source"], streamId?: string) {
    this.source = source
    this.streamId = streamId
  }

  get runs(): ReadonlyArray<Run> {
    return (this.#runs ??=
      this.source === "keys"
        ? this.#keyRuns()
        : runsIn(this.text.replace(/\\+[nrt]/g, (escape) => " ".repeat(escape.length))))
  }

  get records(): ReadonlyArray<TextRecord> {
    return [...this.#pieces.map(({ record }) => record), ...(this.#whole === undefined ? [] : [this.#whole])]
  }

  addPiece(record: TextRecord): void {
    // The first fragment of a turn has no space before it.
    const seam = this.text.slice(-1) + textOf(record).charAt(0)
    const isNewWord =
      /^(?:\p{L}\d|\d\p{L})$/u.test(seam) || (/^\S\S$/.test(seam) && record.sessionTimeMs - this.atMs > wordPauseMs)
    if (record.type === "transcript.fragment" && isNewWord) this.text += " "

    this.#pieces.push({ record, offset: this.text.length })
    this.#change(this.text + textOf(record), record)
    this.isSettled = record.type !== "transcript.delta"
  }

  /** Any other record than a transcript has its strings joined by a character that no number goes across. */
  setWhole(record: TextRecord): void {
    this.#whole = record
    this.#change(record.type === "transcript" ? record.text : stringsOf(record).join("|"), record)
    this.hidden = this.redacted = []
    this.isSettled = true
  }

  /** What was sure stays hidden, as the rest of its card may no longer be in sight. A long text is judged only once. */
  hide(found: ReadonlyArray<Hidden>): void {
    const parts = this.text.length > longText && this.isSettled ? found.filter(({ isSure }) => isSure) : found
    const all = [...this.hidden.filter(({ isSure }) => isSure), ...parts]
    this.hidden = [...new Map(all.map((part) => [`${part.from} ${part.to} ${part.isSure}`, part])).values()]
  }

  /** Asks the user's redaction what it would hide of the words so far. */
  preview(preview: (record: TextRecord) => TextRecord): void {
    const last = this.records.at(-1)
    if (last === undefined || this.text === "" || (last === this.#whole && this.period === undefined)) return
    const { text } = this
    const joined = (
      last.type === "transcript.delta" ? { ...last, type: "transcript", text } : withText(last, text)
    ) as TextRecord
    const stored = textOf(preview(joined))
    if (stored === text) return
    let [from, end] = [0, 0]
    while (from < text.length - 1 && text[from] === stored[from]) from++
    while (from + end < text.length - 1 && text.at(-1 - end) === stored.at(-1 - end)) end++
    this.redacted = [...this.redacted.slice(-7), { from, to: text.length - end, isSure: true }]
  }

  /** Each of its records as it may be stored. `hasCard` says that the call has had one. */
  forms(hasCard: boolean): ReadonlyArray<TextRecord> {
    const [whole, { hidden }] = [this.#whole, this]
    const pieces = this.#pieces.map(({ offset, record }) => {
      if (whole === undefined) return withText(record, masked(textOf(record), hidden, offset))
      return hidden.length > 0 ? withText(record, "") : record
    })
    if (whole === undefined) return pieces
    if (whole.type === "transcript") return [...pieces, withText(whole, masked(whole.text, hidden))]
    if (hidden.length === 0 && !hasCard) return [whole]
    const forms = maskedEach(stringsOf(whole), hidden)
    const replace = (text: string) => forms.get(text) ?? text
    const redact = (event: Redactable) => {
      const json = JSON.stringify(redactRecord(event, replace), withoutDetails)
      return json === JSON.stringify(event) ? event : JSON.parse(json)
    }
    return [applyToStored(redact, whole as Redactable) as TextRecord]
  }

  /** The audio in which its hidden parts can be heard. */
  spans(): ReadonlyArray<Span> {
    const side = this.source === "agent" ? "audio.output" : "audio.input"
    const parts = [...this.hidden, ...this.redacted]
    if (this.period !== undefined) {
      const streamId = this.source === "agent" ? this.streamId : undefined
      return parts.length === 0 ? [] : [{ side, ...this.period, streamId, isSure: parts.some(({ isSure }) => isSure) }]
    }
    return parts.flatMap(({ from, isSure, to }) => {
      const own = this.#pieces.filter(({ offset, record }) => offset < to && offset + textOf(record).length > from)
      const [first, last] = [own[0]?.record, own.at(-1)?.record]
      if (first === undefined || last === undefined) return []
      const reach = reachMs[first.type as keyof typeof reachMs]
      const untilMs = last.sessionTimeMs + (this.source === "agent" ? reach : 500)
      return [{ side, fromMs: first.sessionTimeMs - reach, untilMs, isSure } satisfies Span]
    })
  }

  #change(text: string, { sessionTimeMs }: TextRecord): void {
    this.text = text
    this.atMs = sessionTimeMs
    this.#runs = undefined
  }

  #keyRuns(): ReadonlyArray<Run> {
    const runs: Array<Array<Run["groups"][number]>> = []
    let lastMs = -Infinity
    for (const { offset, record } of this.#pieces) {
      const digits = textOf(record)
      const isDigit = /^\d+$/.test(digits)
      if (isDigit && record.sessionTimeMs - lastMs > keyPauseMs) runs.push([])
      if (isDigit) runs.at(-1)?.push({ digits, from: offset, to: offset + digits.length })
      lastMs = isDigit ? record.sessionTimeMs : -Infinity
    }
    return runs.map(runOf)
  }
}
