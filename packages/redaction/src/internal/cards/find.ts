/**
 * What to hide of the payment cards in a conversation: their numbers, the expiry and code that follow, and whatever
 * repeats any of those.
 */
import { cardNumbersIn, joinMs } from "./cardNumbers.ts"
import { detailsAfter, namedDetails } from "./details.ts"
import { cardIn } from "./issuers.ts"
import { runOf } from "./numbers.ts"
import { before, type Found, type Line, type Part, type Piece, piecesOf } from "./pieces.ts"

export { joinMs, tooManyDigits } from "./cardNumbers.ts"
export { detailsMs } from "./details.ts"
export { namesCardCode } from "./wording.ts"
export type { Line }

export const cardLabel = "[card]"

/** For this long after a card, even a few of its digits are taken for a repeat. */
const echoMs = 15_000

/** So many of the latest cards are remembered, and have so many numbers after them looked at. Earlier ones have three. */
const [maxCards, maxFollowing] = [4, 100]

const namesEnding = /\b(?:end(?:s|ing)|last)\b.{0,24}$/i

/** A part of a line to hide. One that is not `isSure` may yet turn out to be harmless. */
export interface Hidden {
  readonly from: number
  readonly to: number
  readonly isSure: boolean
}

/** What is known from lines that are no longer given. */
export interface Earlier {
  /** The numbers of this call's cards. */
  readonly cards: ReadonlyArray<string>
  /** Whether the call may have had one that is not known, such as in a pause. */
  readonly mayHaveHadCard?: boolean
  /** When a card was last hidden, if that was before a resume. */
  readonly hiddenAtMs?: number | undefined
}

/** Whether a piece repeats some of a card or of its details, as a read-back does. Its last four digits may be named. */
const repeats = (piece: Piece, card: Found, details: ReadonlyArray<string>) => {
  const [{ digits }, { line }] = [piece.run, piece]
  const [first, last] = [card.parts[0]?.piece.line, card.parts.at(-1)?.piece.line] as [Line, Line]
  const isEnding = digits === card.digits.slice(-4) && (line.source === "other" || namesEnding.test(before(piece)))
  if (piece.isOther || digits === "" || isEnding) return false
  if (line.atMs - last.atMs >= echoMs) return digits.length >= 3 && details.includes(digits)
  const isWritten = line.source !== first.source && /\d/.test(line.text.charAt(piece.run.from))
  // The model is told of keys in whatever portions they came.
  const mayBeAnyPart =
    digits.length >= 4 || (isWritten && (first.source === "keys" ? line.source === "caller" : !line.isSettled))
  if (mayBeAnyPart) return [card.digits, ...details].join("").includes(digits)
  const wholes = [...card.parts.map(({ run }) => run.digits), ...details]
  return (digits.length === 3 || isWritten) && wholes.includes(digits)
}

/** Whether some digits are a part of a card other than its last four, or the card with a mistake. */
const areOf = (card: string, digits: string) =>
  digits.length === 4
    ? [0, 4, 8].some((at) => card.startsWith(digits, at))
    : (digits.length > 4 && card.includes(digits)) ||
      digits.includes(card.slice(0, 8)) ||
      digits.includes(card.slice(-8))

/** What to hide in each line, and the latest cards that are certain. `nowMs` is `Infinity` if nothing more can come. */
export const findCards = (lines: ReadonlyArray<Line>, nowMs: number, earlier: Earlier = { cards: [] }) => {
  const pieces = piecesOf(lines)
  const places = new Map(pieces.map((piece, at) => [piece, at]))
  const hidden = new Map(lines.map((line): [Line, Array<Hidden>] => [line, []]))
  const hide = ({ piece, run: { from, to } }: Part, isSure: boolean) =>
    hidden.get(piece.line)?.push({ from, to, isSure })
  const numbers = cardNumbersIn(pieces, nowMs)
  const inNumbers = new Set(numbers.flatMap(({ parts }) => parts.flatMap(({ run }) => run.groups)))
  const rests = pieces.map((piece): Part => ({
    piece,
    run: runOf(piece.run.groups.filter((group) => !inNumbers.has(group)))
  }))

  for (const [index, card] of numbers.entries()) {
    const { digits, isSure, parts } = card
    const [first, last] = [parts[0], parts.at(-1)] as [Part, Part]
    const [from = 0, at = 0] = [places.get(first.piece), places.get(last.piece)]
    const { source } = last.piece.line
    const end = at + 1 + (index < numbers.length - 3 * maxCards ? 3 : maxFollowing)
    const tail = (rests[at] as Part).run.groups.filter((group) => group.from > last.run.from)
    const following = [
      { piece: last.piece, run: runOf(tail) },
      ...rests
        .slice(at + 1, end)
        .filter(({ piece }) => piece.line.source === source || !digits.includes(piece.run.digits))
    ]
    const details = isSure || cardIn(digits) !== undefined ? detailsAfter(card, following, nowMs) : []
    for (const found of [card, ...details]) for (const part of found.parts) hide(part, isSure && found.isSure)
    const known = details.flatMap((detail) => (detail.isSure ? detail.digits : []))
    for (const piece of pieces.slice(from, end)) {
      if (repeats(piece, card, known)) hide({ piece, run: piece.run }, isSure && piece.line.isSettled)
    }
  }

  const cards = [
    ...new Set([...earlier.cards, ...numbers.flatMap(({ digits, isSure }) => (isSure ? digits : []))])
  ].slice(-maxCards)
  const { hiddenAtMs = -Infinity, mayHaveHadCard = false } = earlier
  for (const { isSure, parts } of namedDetails(rests, cards.length > 0 || mayHaveHadCard, nowMs)) {
    for (const part of parts) hide(part, isSure)
  }
  for (const piece of pieces) {
    const { isOther, line, run } = piece
    const isPart = !run.groups.some((group) => inNumbers.has(group)) && cards.some((card) => areOf(card, run.digits))
    // How far a card had got before a resume is not known, so any short number may be the rest of it.
    const mayBeRest = line.atMs > hiddenAtMs && line.atMs - hiddenAtMs < joinMs && line.source !== "other"
    if (run.groups.length === 0 || isPart || (mayBeRest && run.digits.length < 9 && !isOther)) {
      hide({ piece, run }, line.isSettled && line.source !== "keys")
    }
  }
  return { hidden, cards }
}

/** `text` with a label in place of each hidden part. For a piece of a longer text, `offset` is where it begins in that. */
export const masked = (text: string, hidden: ReadonlyArray<Hidden>, offset = 0): string => {
  let [result, end, reach] = ["", 0, -1]
  for (const { from, to } of hidden.toSorted((a, b) => a.from - b.from)) {
    const isNew = from > reach
    reach = Math.max(reach, to)
    if (to <= offset || from >= offset + text.length) continue
    result += text.slice(end, Math.max(end, from - offset)) + (isNew && from >= offset ? cardLabel : "")
    end = Math.max(end, to - offset)
  }
  return result + text.slice(end)
}
