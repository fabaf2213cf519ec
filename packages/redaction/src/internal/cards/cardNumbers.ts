/**
 * Finds cards' numbers, whole or spread over the pieces of one source.
 */
import { cardIn, longestCard, mayBeginCard } from "./issuers.ts"
import { type Group, type Run, runOf } from "./numbers.ts"
import { before, type Found, type Part, type Piece } from "./pieces.ts"
import { asksCardNumber, asksOther, corrects } from "./wording.ts"

/** How long after the last digit more of a card may come. */
export const joinMs = 60_000

/** So many digits of what may be a card are too many to store. Most phone numbers have fewer. */
export const tooManyDigits = 12

/** Words that may come between two parts of a number: any, and if the parts so far are groups of four. */
export const maxWords = { any: 3, grouped: 30 }

/** The most digits of an expiry, a code and a postal code together. */
const maxDetailDigits = 15

/** How many pieces within one number may be no part of it, or correct it. */
const maxDetours = 16

/** Past so many groups into a run, only one of four digits or more is tried as the start of a card. */
const maxLeadingGroups = 32

const digitsOf = (parts: ReadonlyArray<Part>) => parts.map(({ run }) => run.digits).join("")

const areFours = (parts: ReadonlyArray<Pick<Part, "run">>) => parts.every(({ run }) => run.digits.length % 4 === 0)

/** Whether more of a number may come after so many words, and so late. */
const mayGoOn = (parts: ReadonlyArray<Part>, words: number, atMs: number) => {
  const { line, run } = (parts.at(-1) as Part).piece
  const digits = digitsOf(parts)
  const isGrouped = areFours(parts) || (digits.startsWith("3") && digits.length === 10)
  const isEntered = line.text.charAt(run.to) === "#" && run.digits.length > 8 && run.digits.length % 4 !== 0
  return !isEntered && atMs - line.atMs < joinMs && words <= maxWords[isGrouped ? "grouped" : "any"]
}

/** Small numbers among other words, such as the answers to a survey, do not add up to a card. */
const joins = (parts: ReadonlyArray<Part>, piece: Piece, words: number) => {
  const last = parts.at(-1) as Part
  const { atMs, question, source } = piece.line
  const isLong = ({ digits }: Run) => (source === "agent" ? digits.length % 4 === 0 : digits.length >= 3)
  const areGroups = isLong(last.run) && (isLong(piece.run) || digitsOf(parts).length >= tooManyDigits)
  const isOther = piece.isOther || last.piece.isOther || (question !== last.piece.line.question && asksOther(question))
  // Groups of four are how a card is read out, whatever is said around them.
  const isRead = source !== "agent" && areFours([...parts, last.piece, piece])
  return (isRead || !isOther) && (words === 0 || areGroups) && mayGoOn(parts, words, atMs)
}

/** The same parts, to be hidden whole, but without their last group, their last four digits or their last piece. */
const takenBack = (parts: ReadonlyArray<Part>): ReadonlyArray<ReadonlyArray<Part>> => {
  const { piece, run } = parts.at(-1) as Part
  const counts = new Set([run.groups.at(-1)?.digits.length ?? 1, digitsOf(parts).length % 4 || 4, run.digits.length])
  return [...counts].map((count) => parts.with(-1, { piece, run: { ...run, digits: run.digits.slice(0, -count) } }))
}

const isCorrection = (piece: Piece | undefined) => piece?.line.source === "caller" && corrects(before(piece))

/** "One moment", or a group that is said again, is no part of a number. */
const isAside = (parts: ReadonlyArray<Part>, { line, run }: Piece) =>
  (run.digits === "1" && /^one\s+\p{L}/iu.test(line.text.slice(run.from, run.from + 8))) ||
  digitsOf(parts).endsWith(run.digits)

/** Whether the last number of a source has too many digits to store while more may come. */
const isUnderWay = (parts: ReadonlyArray<Part>, words: number, nowMs: number) => {
  const [{ length }, source] = [digitsOf(parts), parts[0]?.piece.line.source]
  // An agent gives many numbers, and has those of a card from the caller.
  if ((source === "agent" && parts.length > 1) || parts.at(-1)?.piece.isOther === true) return false
  return length >= tooManyDigits && length <= (source === "keys" ? longestCard - 1 : 15) && mayGoOn(parts, words, nowMs)
}

/**
 * How many of `groups` complete a card that begins with `earlier` digits, or 0. A card that is only a part of its run
 * needs a usual length, and a reason to end there.
 */
const completing = (earlier: string, groups: ReadonlyArray<Group>, beginsRun: boolean, mayBeRare: boolean) => {
  let [digits, found] = [earlier, 0]
  for (const [at, group] of groups.entries()) {
    if ((digits += group.digits).length > longestCard) break
    const kind = cardIn(digits)
    if (kind === undefined) continue
    const rest = runOf(groups.slice(at + 1)).digits.length
    const isWrittenAsCard = groups.slice(0, at + 1).every((each) => each.digits.length >= 4)
    if (kind === "usual" && (rest === 0 || isWrittenAsCard || (beginsRun && rest <= maxDetailDigits))) return at + 1
    if (mayBeRare && rest === 0) found = at + 1
  }
  return found
}

/** Follows a number from a group of a piece, to a card or to what may become one. */
const follow = (pieces: ReadonlyArray<Piece>, at: number, first: number, nowMs: number): Found | undefined => {
  let detours = 0
  // A menu's key, or an "oh", may have come just before.
  const beginsRun = first === 0 || (first === 1 && pieces[at]?.run.groups[0]?.digits.length === 1)
  const from = (parts: ReadonlyArray<Part>, index: number, words: number): Found | undefined => {
    const piece = pieces[index]
    if (piece === undefined) {
      return first <= 1 && isUnderWay(parts, words, nowMs)
        ? { parts, digits: digitsOf(parts), isSure: false }
        : undefined
    }
    if (!beginsRun && !areFours(parts)) return undefined
    const passing =
      isAside(parts, piece) && detours++ < maxDetours ? from(parts, index + 1, piece.wordsAfter) : undefined
    if (passing?.isSure === true) return passing
    const plain = joins(parts, piece, words) ? withPiece(parts, index) : undefined
    if (plain?.isSure !== true && isCorrection(piece) && mayGoOn(parts, 0, piece.line.atMs)) {
      for (const fewer of takenBack(parts)) {
        const corrected = detours++ < maxDetours ? withPiece(fewer, index) : undefined
        if (corrected?.isSure === true) return corrected
      }
    }
    return plain ?? passing
  }
  const withPiece = (parts: ReadonlyArray<Part>, index: number): Found | undefined => {
    const piece = pieces[index] as Piece
    const skipped = parts.length === 0 ? first : 0
    const groups = piece.run.groups.slice(skipped, skipped + longestCard + maxDetailDigits + 1)
    const through = (count: number) => [...parts, { piece, run: runOf(groups.slice(0, count)) }]
    const count = completing(digitsOf(parts), groups, beginsRun, first === 0 && areFours(parts) && !piece.isOther)
    const digits = digitsOf(through(count || groups.length))
    const hasRoom = (digits.length < longestCard && mayBeginCard(digits)) || isCorrection(pieces[index + 1])
    const mayGrow = (count === 0 || cardIn(digits) === "rare") && hasRoom
    const longer = mayGrow ? from(through(groups.length), index + 1, piece.wordsAfter) : undefined
    if (count === 0 || longer?.isSure === true) return longer
    const isOpen = longer !== undefined && digits.length < 16 && index === pieces.length - 1
    return { parts: through(count), digits, isSure: piece.line.isSettled && !isOpen }
  }
  return withPiece([], at)
}

/** A long answer to "What is your card number?" that is no card was misheard or cut short, and has most of one. */
const mistaken = (pieces: ReadonlyArray<Piece>, at: number): Found | undefined => {
  if (!asksCardNumber((pieces[at] as Piece).line.question)) return undefined
  const parts: Array<Part> = []
  for (const piece of pieces.slice(at, at + longestCard)) {
    if (digitsOf(parts).length >= 15 || (parts.length > 0 ? !joins(parts, piece, piece.wordsBefore) : piece.isOther)) {
      break
    }
    parts.push({ piece, run: piece.run })
  }
  const digits = digitsOf(parts)
  const isSure = parts.every(({ piece }) => piece.line.isSettled)
  return digits.length >= tooManyDigits ? { parts, digits, isSure } : undefined
}

export const cardNumbersIn = (all: ReadonlyArray<Piece>, nowMs: number): ReadonlyArray<Found> =>
  (["caller", "keys", "agent", "other"] as const).flatMap((source) => {
    const pieces = all.filter((piece) => piece.line.source === source)
    const found: Array<Found> = []
    const taken = new Set<Group>()
    const take = (card: Found) => {
      found.push(card)
      if (card.isSure) for (const { run } of card.parts) for (const each of run.groups) taken.add(each)
    }
    pieces.forEach((piece, at) => {
      piece.run.groups.forEach((group, first) => {
        if (taken.has(group) || (first > maxLeadingGroups && group.digits.length < 4)) return
        // Nothing follows a text that is no part of the talk.
        const card = source === "other" ? follow([piece], 0, first, Infinity) : follow(pieces, at, first, nowMs)
        if (card !== undefined) take(card)
      })
    })
    const inCards = new Set(found.flatMap(({ parts }) => parts.map(({ piece }) => piece)))
    const others = pieces.filter((piece) => !inCards.has(piece))
    others.forEach((piece, at) => {
      const card = taken.has(piece.run.groups[0] as Group) ? undefined : mistaken(others, at)
      if (card !== undefined) take(card)
    })

    return found
  })
