/**
 * Finds cards' numbers, whole or spread over the pieces of one source.
 */
import { cardIn, longestCard, mayBeginCard } from "./issuers.ts"
import { type Group, type Run, runOf } from "./numbers.ts"
import type { Found, Part, Piece } from "./pieces.ts"

/** How long after the last digit more of a card may come. */
export const joinMs = 60_000

/** So many digits of what may be a card are too many to store. Most phone numbers have fewer. */
export const tooManyDigits = 12

/** Words that may come between two parts of a number: any, and if the parts so far are groups of four. */
export const maxWords = { any: 3, grouped: 30 }

/** The most digits of an expiry and a code together. */
const maxDetailDigits = 10

/** How many pieces within one number may be no part of it. */
const maxAsides = 16

/** Past so many groups into a run, only one of four digits or more is tried as the start of a card. */
const maxLeadingGroups = 32

const digitsOf = (parts: ReadonlyArray<Part>) => parts.map(({ run }) => run.digits).join("")

/** Whether more of a number may come after so many words, and so late. */
const mayGoOn = (parts: ReadonlyArray<Part>, words: number, atMs: number) => {
  const last = parts.at(-1)?.piece
  const digits = digitsOf(parts)
  const isGrouped =
    parts.every(({ run }) => run.digits.length % 4 === 0) || (digits.startsWith("3") && digits.length === 10)
  return last?.isOther === false && atMs - last.line.atMs < joinMs && words <= maxWords[isGrouped ? "grouped" : "any"]
}

/** Small numbers among other words, such as the answers to a survey, do not add up to a card. */
const joins = (parts: ReadonlyArray<Part>, piece: Piece, words: number) => {
  const isLong = ({ digits }: Pick<Run, "digits"> = { digits: "" }) =>
    piece.line.source === "agent" ? digits.length % 4 === 0 : digits.length >= 3
  const areGroups = isLong(parts.at(-1)?.run) && (isLong(piece.run) || digitsOf(parts).length >= tooManyDigits)
  return !piece.isOther && (words === 0 || areGroups) && mayGoOn(parts, words, piece.line.atMs)
}

/** "One moment", or a group that is said again, is no part of a number. */
const isAside = (parts: ReadonlyArray<Part>, { line, run }: Piece) =>
  (run.digits === "1" && /^one\s+\p{L}/iu.test(line.text.slice(run.from, run.from + 8))) ||
  digitsOf(parts).endsWith(run.digits)

/** Whether the last number of a source has too many digits to store while more may come. */
const isUnderWay = (parts: ReadonlyArray<Part>, words: number, nowMs: number) => {
  const [{ length }, source] = [digitsOf(parts), parts[0]?.piece.line.source]
  // An agent gives many numbers, and has those of a card from the caller.
  if (source === "agent" && parts.length > 1) return false
  return length >= tooManyDigits && length <= (source === "keys" ? longestCard - 1 : 15) && mayGoOn(parts, words, nowMs)
}

/**
 * How many of `groups` complete a card that begins with `earlier` digits, or 0. A card that is only a part of its run
 * needs a usual length, and a reason to end there.
 */
const completing = (earlier: string, groups: ReadonlyArray<Group>, beginsRun: boolean) => {
  let [digits, found] = [earlier, 0]
  for (const [at, group] of groups.entries()) {
    if ((digits += group.digits).length > longestCard) break
    const kind = cardIn(digits)
    if (kind === undefined) continue
    const rest = runOf(groups.slice(at + 1)).digits.length
    const isWrittenAsCard = groups.slice(0, at + 1).every((each) => each.digits.length >= 4)
    if (kind === "usual" && (rest === 0 || isWrittenAsCard || (beginsRun && rest <= maxDetailDigits))) return at + 1
    if (beginsRun && rest === 0) found = at + 1
  }
  return found
}

/** Follows a number from a group of a piece, to a card or to what may become one. */
const follow = (pieces: ReadonlyArray<Piece>, at: number, first: number, nowMs: number): Found | undefined => {
  let asides = 0
  const from = (parts: ReadonlyArray<Part>, index: number, words: number): Found | undefined => {
    const piece = pieces[index]
    if (piece === undefined) {
      // A menu's key may have come just before.
      return first <= 1 && isUnderWay(parts, words, nowMs)
        ? { parts, digits: digitsOf(parts), isSure: false }
        : undefined
    }
    const isFirst = parts.length === 0
    const passing =
      !isFirst && isAside(parts, piece) && asides++ < maxAsides ? from(parts, index + 1, piece.wordsAfter) : undefined
    if (passing?.isSure === true || (!isFirst && !joins(parts, piece, words))) return passing

    const skipped = isFirst ? first : 0
    const groups = piece.run.groups.slice(skipped, skipped + longestCard + maxDetailDigits + 1)
    const through = (count: number) => [...parts, { piece, run: runOf(groups.slice(0, count)) }]
    const count = completing(digitsOf(parts), groups, first === 0)
    const digits = digitsOf(through(count || groups.length))
    const mayGrow = (count === 0 || cardIn(digits) === "rare") && digits.length < longestCard && mayBeginCard(digits)
    const longer = mayGrow ? from(through(groups.length), index + 1, piece.wordsAfter) : undefined
    if (count === 0 || longer?.isSure === true) return longer ?? passing
    const isOpen = longer !== undefined && digits.length < 16 && index === pieces.length - 1
    return { parts: through(count), digits, isSure: piece.line.isSettled && !isOpen }
  }
  return from([], at, 0)
}

export const cardNumbersIn = (all: ReadonlyArray<Piece>, nowMs: number): ReadonlyArray<Found> =>
  (["caller", "keys", "agent", "other"] as const).flatMap((source) => {
    const pieces = all.filter((piece) => piece.line.source === source)
    const found: Array<Found> = []
    const taken = new Set<Group>()
    pieces.forEach((piece, at) => {
      piece.run.groups.forEach((group, first) => {
        if (taken.has(group) || (first > maxLeadingGroups && group.digits.length < 4)) return
        // Nothing follows a text that is no part of the talk.
        const card = source === "other" ? follow([piece], 0, first, Infinity) : follow(pieces, at, first, nowMs)
        if (card === undefined) return
        found.push(card)
        if (card.isSure) for (const { run } of card.parts) for (const each of run.groups) taken.add(each)
      })
    })
    return found
  })
