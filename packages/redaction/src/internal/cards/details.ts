/**
 * Finds the expiry and the code of a card. Unless they are named, only the first of each after its number is taken.
 */
import { maxWords } from "./cardNumbers.ts"
import { isCode, isDetail, isExpiry, isExpiryAndCode } from "./issuers.ts"
import { before, type Found, type Part } from "./pieces.ts"
import { asksOther, corrects, namesCardCode, namesCode, namesDetail } from "./wording.ts"

/** How long after a card they may come unnamed. */
export const detailsMs = 120_000

/** An entry that has had no digit for this long is over. */
const entryMs = 5000

const month = /\b(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?,? (?:of |['’])?$/i

/** The name of the month before a year, or nothing. */
const monthBefore = ({ piece: { line }, run }: Part) =>
  (/^(?:20)?[2-5]\d$/.test(run.digits) && month.exec(before({ line, run }))?.[0]) || ""

const isOfCaller = ({ piece }: Part) => piece.line.source === "caller" || piece.line.source === "keys"

/** Whether an expiry and a code are all there is, but for a postal code of five digits. */
const areBoth = (digits: string) =>
  isExpiryAndCode(digits) || (digits.length >= 12 && isExpiryAndCode(digits.slice(0, -5)))

/** What the caller has yet to give. The month and the year may come apart. */
class Owed {
  #ofExpiry = 2
  #code = true
  readonly #longestCode: number

  constructor(card: string) {
    this.#longestCode = /^3[47]/.test(card) ? 4 : 3
  }

  /** Whether these digits are one of them, which is then no longer owed. */
  take(part: Part): boolean {
    const [{ piece }, { digits }] = [part, part.run]
    const isExpiryOwed = this.#ofExpiry > 0
    // Three digits are more likely a code than a date such as 1/27, unless they are written as one.
    const isDate = isExpiry(digits) && (digits.length > 3 || !this.#code || piece.line.text.includes("/"))
    if (areBoth(digits) && isExpiryOwed && this.#code) [this.#ofExpiry, this.#code] = [0, false]
    else if (monthBefore(part) !== "" || (isDate && isExpiryOwed)) this.#ofExpiry = 0
    else if (isCode(digits) && digits.length <= this.#longestCode && this.#code) this.#code = false
    else if (digits.length === 2 && isExpiryOwed && piece.wordsBefore <= maxWords.any) this.#ofExpiry--
    else return false
    return true
  }
}

/** Whether the words before a part, or else the question that it answers, say `what` it is. */
const isNamed = (part: Part, what: (words: string) => boolean) => {
  const [{ isOther, line }, { run }] = [part.piece, part]
  if (!isDetail(run.digits) && !areBoth(run.digits) && run.digits.length > 2) return false
  if (what(before({ line, run }).replace(/^.*\d/s, ""))) return true
  // A recogniser may write an expiry as a time.
  return what(line.question) && (!isOther || isExpiry(run.digits))
}

/** Keys and deltas come a digit at a time, so they are judged only once the entry is over. */
const isGrowing = ({ piece: { line }, run }: Part, nowMs: number) =>
  (line.source === "keys" || (line.source === "caller" && !line.isSettled)) &&
  run.to === line.text.length &&
  nowMs - line.atMs < entryMs

const found = (part: Part, isSure: boolean): Found => ({
  parts: [{ ...part, run: { ...part.run, from: part.run.from - monthBefore(part).length } }],
  digits: part.run.digits,
  isSure: isSure && part.piece.line.isSettled
})

/** The details among the numbers that follow a card. */
export const detailsAfter = (card: Found, following: ReadonlyArray<Part>, nowMs: number): ReadonlyArray<Found> => {
  const owed = new Owed(card.digits)
  const sinceMs = (card.parts.at(-1) as Part).piece.line.atMs
  let [wasDetail, answered] = [false, (card.parts.at(-1) as Part).piece.line.question]
  return following.flatMap((part): Found | [] => {
    const [{ isOther, line }, { digits }] = [part.piece, part.run]
    if (digits === "" || line.atMs - sinceMs > detailsMs) return []
    if (!isOfCaller(part)) return isNamed(part, namesDetail) ? found(part, true) : []
    if (isGrowing(part, nowMs)) return !isOther && digits.length <= 15 ? found(part, false) : []
    const isSaid = isNamed(part, (words) => namesDetail(words) || namesCode(words))
    const answersOther = line.question !== answered && asksOther(line.question)
    answered = line.question
    const isTaken = (isSaid || !(isOther || answersOther)) && owed.take(part)
    wasDetail = isTaken || isSaid || (wasDetail && isDetail(digits) && corrects(before(part.piece)))
    return wasDetail ? found(part, true) : []
  })
}

/** The details that are named, wherever they are. In a call with no card, only a name that nothing else has counts. */
export const namedDetails = (parts: ReadonlyArray<Part>, hasCard: boolean, nowMs: number): ReadonlyArray<Found> =>
  parts.flatMap((part) => {
    const what = (words: string) =>
      hasCard ? namesDetail(words) || (isOfCaller(part) && /\bthe code\b/i.test(words)) : namesCardCode(words)
    const isWhole = part.run.digits.length > 2 || monthBefore(part) !== ""
    return isWhole && part.piece.line.source !== "other" && isNamed(part, what)
      ? found(part, !isGrowing(part, nowMs))
      : []
  })
