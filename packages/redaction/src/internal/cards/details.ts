/**
 * Finds the expiry and the code that follow a card's number. Unless they are named, only the first of each is taken.
 */
import { maxWords } from "./cardNumbers.ts"
import { isCode, isDetail, isExpiry, isExpiryAndCode } from "./issuers.ts"
import { before, type Found, type Part } from "./pieces.ts"

/** How long after a card they may come. */
export const detailsMs = 120_000

/** An entry that has had no digit for this long is over. */
const entryMs = 5000

const namesDetail = /\b(?:code|cv[vc]2?|csc|security|exp|valid)/i
const month = /\b(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?,? (?:of )?$/i

/** What the caller has yet to give. The month and the year may come apart. */
class Owed {
  #ofExpiry = 2
  #code = true

  /** Whether these digits are one of them, which is then no longer owed. */
  take({ piece, run: { digits } }: Part, hasMonth: boolean): boolean {
    const isExpiryOwed = this.#ofExpiry > 0
    // Three digits are more likely a code than a date such as 1/27, unless they are written as one.
    const isDate = isExpiry(digits) && (digits.length > 3 || !this.#code || piece.line.text.includes("/"))
    if (isExpiryAndCode(digits) && isExpiryOwed && this.#code) [this.#ofExpiry, this.#code] = [0, false]
    else if (hasMonth || (isDate && isExpiryOwed)) this.#ofExpiry = 0
    else if (isCode(digits) && this.#code) this.#code = false
    else if (digits.length === 2 && isExpiryOwed && piece.wordsBefore <= maxWords.any) this.#ofExpiry--
    else return false
    return true
  }
}

export const detailsIn = (following: ReadonlyArray<Part>, sinceMs: number, nowMs: number): ReadonlyArray<Found> => {
  const owed = new Owed()
  return following.flatMap((part): Found | [] => {
    const { piece, run } = part
    const [{ digits }, { line }] = [run, piece]
    if (piece.isOther || digits === "" || line.atMs - sinceMs > detailsMs) return []
    // Keys and deltas come a digit at a time, so they are judged only once the entry is over.
    const isGrowing = line.source === "keys" || (line.source === "caller" && !line.isSettled)
    if (isGrowing && run.to === line.text.length && nowMs - line.atMs < entryMs) {
      return digits.length <= 10 ? { parts: [part], digits, isSure: false } : []
    }
    const lead = before({ line, run })
    const [name = ""] = (/^(?:20)?[2-5]\d$/.test(digits) && month.exec(lead)) || []
    const isNamed =
      namesDetail.test(lead.replace(/^.*\d/s, "")) && (name !== "" || isDetail(digits) || digits.length <= 2)
    const isOfCaller = line.source === "caller" || line.source === "keys"
    if (!(isOfCaller && owed.take(part, name !== "")) && !isNamed) return []
    return { parts: [{ piece, run: { ...run, from: run.from - name.length } }], digits, isSure: line.isSettled }
  })
}
