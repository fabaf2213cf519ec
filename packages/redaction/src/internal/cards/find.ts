/**
 * Finds payment cards in a conversation: their numbers, whole or spread over turns, the expiry and code that follow, and
 * whatever repeats any of those.
 */
import {
  cardIn,
  isCode,
  isDetail,
  isExpiry,
  isExpiryAndCode,
  longestCard,
  mayBeginCard,
  shortestCard
} from "./issuers.ts"
import { countWords, type Group, type Run, runOf, runsIn } from "./numbers.ts"

export const cardLabel = "[card]"

/** How long after the last digit more of a card may come, and how long after a card its expiry and code may. */
export const [joinMs, detailsMs] = [60_000, 120_000]

/** So many digits of what may be a card are too many to store. A phone number with its country has fewer. */
export const tooManyDigits = 12

/** Words that may come between two parts of a number: any, and if the parts so far are groups of four. */
const maxWords = { any: 3, grouped: 30 }

/** Something that was said, typed or keyed. Numbers are joined only within a `source`. */
export interface Line {
  readonly source: "caller" | "keys" | "agent" | "other"
  readonly text: string
  readonly runs: ReadonlyArray<Run>
  readonly atMs: number
  /** False while its text may still grow or be revised. */
  readonly isSettled: boolean
}

/** A part of a line to hide. One that is not `isSure` may yet turn out to be harmless. */
export interface Hidden {
  readonly from: number
  readonly to: number
  readonly isSure: boolean
}

/** A run in its place in the conversation. */
interface Piece {
  readonly line: Line
  readonly run: Run
  /** The words of its source since the last piece, and in all since this one. */
  readonly wordsBefore: number
  wordsAfter: number
  /** Whether the words around it say that it is a time, an amount, a phone number or an id. */
  readonly isOther: boolean
}

const namesOther =
  /(?:\b(?:at|plus|by|until)|\b(?:phone|mobile|cell|call me|order|room|suite|apartment|zip|postcode|extension|reference|ticket|id)\b[\p{L}\s':#]{0,16})\W*$/iu
const unitOfOther =
  /^\W{0,2}(?:[ap]\.?m\b|o'clock|dollars|euros?|pounds|cents|bucks|percent|%|minutes|hours|days|people)/i
const namesDetail = /\b(?:code|cv[vc]2?|csc|security|exp|valid)/i
const namesEnding = /\b(?:end(?:s|ing)|last)\b.{0,24}$/i
const month = /\b(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?,? (?:of )?$/i

const before = ({ line, run }: Pick<Piece, "line" | "run">) => line.text.slice(Math.max(0, run.from - 40), run.from)

const piecesOf = (lines: ReadonlyArray<Line>): ReadonlyArray<Piece> => {
  const latest = new Map<Line["source"], Piece>()
  return lines.flatMap((line) => {
    let end = 0
    const passWords = (to: number) => {
      const last = latest.get(line.source)
      return last === undefined ? Infinity : (last.wordsAfter += countWords(line.text.slice(end, to).slice(0, 1000)))
    }
    const pieces = line.runs.map((run) => {
      const said = before({ line, run })
      const isOther =
        (namesOther.test(said) && !/card/i.test(said)) || unitOfOther.test(line.text.slice(run.to, run.to + 16))
      const piece = { line, run, wordsBefore: passWords(run.from), wordsAfter: 0, isOther }
      latest.set(line.source, piece)
      end = run.to
      return piece
    })
    passWords(line.text.length)
    return pieces
  })
}

/** Groups of one piece. A card is a list of these. */
interface Part {
  readonly piece: Piece
  readonly run: Run
}

interface Found {
  readonly parts: ReadonlyArray<Part>
  readonly digits: string
  readonly isSure: boolean
}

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

/** Follows a number from its first part through the pieces of its source, to a card or to what may become one. */
const follow = (pieces: ReadonlyArray<Piece>, at: number, first: number, nowMs: number): Found | undefined => {
  const from = (parts: ReadonlyArray<Part>, index: number, words: number): Found | undefined => {
    const piece = pieces[index]
    const digits = digitsOf(parts)
    if (piece === undefined) {
      const source = parts[0]?.piece.line.source
      const most = source === "keys" ? longestCard - 1 : 15
      // An agent gives many numbers, and has those of a card from the caller.
      const isOpen =
        digits.length >= tooManyDigits &&
        digits.length <= most &&
        first <= 1 &&
        (source !== "agent" || parts.length === 1)
      return isOpen && mayGoOn(parts, words, nowMs) ? { parts, digits, isSure: false } : undefined
    }
    // "One moment", or a group that is said again, is no part of the number.
    const isAside =
      parts.length > 0 &&
      ((/^one\s+\p{L}/iu.test(piece.line.text.slice(piece.run.from)) && piece.run.digits === "1") ||
        digits.endsWith(piece.run.digits))
    const passing = isAside && budget-- > 0 ? from(parts, index + 1, piece.wordsAfter) : undefined
    if (passing?.isSure === true || (parts.length > 0 && !joins(parts, piece, words))) return passing
    const skipped = parts.length === 0 ? first : 0
    const groups: ReadonlyArray<Group> = piece.run.groups.slice(skipped, skipped + longestCard + 10)
    const isWhole = skipped + groups.length === piece.run.groups.length
    let best: Found | undefined
    for (let count = 1, all = digits; count <= groups.length && all.length < longestCard; count++) {
      const kind = cardIn((all += groups[count - 1]?.digits))
      if (kind === undefined) continue
      const rest = runOf(groups.slice(count)).digits
      const standsAlone = first === 0 && rest === ""
      const isPlain =
        groups[count - 1]?.digits === all || groups.slice(0, count).every((group) => group.digits.length >= 4)
      const fitsIn = kind === "usual" && (isPlain || rest === "" || (first === 0 && isWhole && rest.length <= 10))
      if (!standsAlone && !fitsIn) continue
      const own = [...parts, { piece, run: runOf(groups.slice(0, count)) }]
      const mayGrow =
        kind === "rare" && all.length < 16 && index === pieces.length - 1 && mayGoOn(own, piece.wordsAfter, nowMs)
      best = { parts: own, digits: all, isSure: piece.line.isSettled && !mayGrow }
      if (kind === "usual") break
    }
    const longer = [...parts, { piece, run: runOf(groups) }]
    const goesOn = isWhole && (best === undefined || cardIn(best.digits) === "rare") && mayBeginCard(digitsOf(longer))
    const joined = goesOn ? from(longer, index + 1, piece.wordsAfter) : undefined
    return (joined?.isSure === true || best?.isSure !== true ? joined : undefined) ?? best ?? passing
  }
  let budget = 16
  return from([], at, 0)
}

const numbersIn = (all: ReadonlyArray<Piece>, nowMs: number): ReadonlyArray<Found> =>
  (["caller", "keys", "agent", "other"] as const).flatMap((source) => {
    const pieces = all.filter((piece) => piece.line.source === source)
    const found: Array<Found> = []
    const taken = new Set<Group>()
    pieces.forEach((piece, at) => {
      piece.run.groups.forEach((group, first) => {
        if (taken.has(group)) return
        // Nothing follows a text that is no part of the talk.
        const card = source === "other" ? follow([piece], 0, first, Infinity) : follow(pieces, at, first, nowMs)
        if (card === undefined) return
        found.push(card)
        if (card.isSure) for (const { run } of card.parts) for (const each of run.groups) taken.add(each)
      })
    })
    return found
  })

/** The expiry and the code among the pieces that follow a card. */
const detailsIn = (pieces: ReadonlyArray<Part>, sinceMs: number, nowMs: number): ReadonlyArray<Found> => {
  const seen = { expiry: 0, code: false }
  return pieces.flatMap((part) => {
    const { piece, run } = part
    const { digits } = run
    const { atMs, isSettled, source, text } = piece.line
    if (piece.isOther || digits === "" || atMs - sinceMs > detailsMs) return []
    const isNamed = namesDetail.test(text)
    const named = month.exec(before({ line: piece.line, run }))
    const isYear = named !== null && /^(?:20)?[2-5]\d$/.test(digits)
    const found = [
      {
        parts: [isYear ? { piece, run: { ...run, from: run.from - named[0].length } } : part],
        digits,
        isSure: isSettled
      }
    ]
    // Keys and deltas come a digit at a time, so they are judged only once the entry is over.
    if ((source === "keys" || (source === "caller" && !isSettled)) && run.to === text.length && nowMs - atMs < 5000) {
      return digits.length <= 10 ? [{ parts: [part], digits, isSure: false }] : []
    }
    if (source === "agent" || source === "other") {
      const isLabelled = namesDetail.test(before({ line: piece.line, run }).replace(/^.*\d/s, ""))
      return isLabelled && (isYear || isDetail(digits) || digits.length <= 2) ? found : []
    }
    const needsExpiry = seen.expiry < 2
    if (isExpiryAndCode(digits) && (isNamed || (needsExpiry && !seen.code))) {
      Object.assign(seen, { expiry: 2, code: true })
    } else if (isYear || (isExpiry(digits) && digits.length > 3 && needsExpiry)) seen.expiry = 2
    else if (isCode(digits) && !seen.code && !(needsExpiry && isExpiry(digits) && /\//.test(text))) seen.code = true
    else if (isExpiry(digits) && needsExpiry) seen.expiry = 2
    else if (digits.length === 2 && needsExpiry && piece.wordsBefore <= maxWords.any) seen.expiry++
    else if (!(isNamed && isDetail(digits))) return []
    return found
  })
}

/** What is known from lines that are no longer given. */
export interface Earlier {
  /** The numbers of this call's cards. */
  readonly cards: Iterable<string>
  /** When a card was last hidden, if that was before a resume. */
  readonly hiddenAtMs?: number | undefined
}

/** What to hide in each line, and the cards that are certain. `nowMs` is `Infinity` if nothing more can come. */
export const findCards = (lines: ReadonlyArray<Line>, nowMs: number, earlier: Earlier = { cards: [] }) => {
  const pieces = piecesOf(lines)
  const hidden = new Map<Line, Array<Hidden>>()
  const hide = ({ piece: { line }, run: { from, to } }: Part, isSure: boolean) =>
    void hidden.set(line, [...(hidden.get(line) ?? []), { from, to, isSure }])
  const whole = (piece: Piece): Part => ({ piece, run: piece.run })
  const numbers = numbersIn(pieces, nowMs)
  const inNumbers = new Set(numbers.flatMap(({ parts }) => parts.flatMap(({ run }) => run.groups)))
  const restOf = (piece: Piece): Part => ({
    piece,
    run: runOf(piece.run.groups.filter((group) => !inNumbers.has(group)))
  })

  for (const { digits, isSure, parts } of numbers) {
    const [first, last] = [parts[0]?.piece, parts.at(-1)?.piece] as [Piece, Piece]
    const isCard = digits.length >= shortestCard && cardIn(digits) !== undefined
    const isEcho = (piece: Piece) => digits.includes(piece.run.digits)
    const following = pieces
      .slice(pieces.indexOf(last))
      .filter((piece) => piece === last || piece.line.source === last.line.source || !isEcho(piece))
    const details = isCard
      ? detailsIn(
          following.map(restOf).filter(({ piece, run }) => piece !== last || run.from > (parts.at(-1)?.run.from ?? 0)),
          last.line.atMs,
          nowMs
        )
      : []
    for (const part of parts) hide(part, isSure)
    for (const detail of details) for (const part of detail.parts) hide(part, isSure && detail.isSure)
    const all = digits + details.map((detail) => (detail.isSure ? detail.digits : "")).join("")
    for (const piece of pieces.slice(pieces.indexOf(first))) {
      const own = piece.run.digits
      const isSoon = piece.line.atMs - last.line.atMs < 15_000
      const isLastFour = own === digits.slice(-4) && namesEnding.test(before(piece))
      const isShort =
        own.length < 3 && (!isSoon || !/\d/.test(piece.line.text) || piece.line.source === first.line.source)
      const repeats = isSoon ? all.includes(own) : details.some((detail) => detail.isSure && detail.digits === own)
      if (repeats && !isLastFour && !isShort && !piece.isOther) hide(whole(piece), isSure && piece.line.isSettled)
    }
  }

  const cards = new Set([...earlier.cards, ...numbers.flatMap(({ digits, isSure }) => (isSure ? [digits] : []))])
  const { hiddenAtMs = -Infinity } = earlier
  for (const piece of pieces) {
    const { digits } = piece.run
    const isPart = digits.length > 4 && [...cards].some((card) => card.includes(digits))
    // How far a card had got before a resume is not known, so any short number may be the rest of it.
    const isRest =
      piece.line.atMs > hiddenAtMs && piece.line.atMs - hiddenAtMs < joinMs && digits.length < 9 && !piece.isOther
    if (isPart || (isRest && piece.line.source !== "other")) {
      hide(whole(piece), piece.line.isSettled && piece.line.source !== "keys")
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

/** For a text that stands by itself, such as a note. */
export const withoutCards = (text: string): string => {
  const line: Line = { source: "caller", text, runs: runsIn(text), atMs: 0, isSettled: true }
  return line.runs.length === 0 ? text : masked(text, findCards([line], Infinity).hidden.get(line) ?? [])
}
