/**
 * The numbers of a conversation, each with what the words around it say.
 */
import { countWords, type Run } from "./numbers.ts"
import { isOtherNumber } from "./wording.ts"

/** Something that was said, typed or keyed. Numbers are joined only within a `source`. */
export interface Line {
  readonly source: "caller" | "keys" | "agent" | "other"
  readonly text: string
  readonly runs: ReadonlyArray<Run>
  readonly atMs: number
  /** The end of what the agent had last said, if this is the caller's. */
  readonly question: string
  /** False while its text may still grow or be revised. */
  readonly isSettled: boolean
}

/** A run in its place in the conversation. */
export interface Piece {
  readonly line: Line
  readonly run: Run
  /** How many words its source has had since its last piece, and until its next. */
  readonly wordsBefore: number
  wordsAfter: number
  /** Whether the words around it say that it is a time, an amount, a phone number or an id. */
  readonly isOther: boolean
}

/** The words that lead up to a run. */
export const before = ({ line, run }: Pick<Piece, "line" | "run">) =>
  line.text.slice(Math.max(0, run.from - 40), run.from)

export const piecesOf = (lines: ReadonlyArray<Line>): ReadonlyArray<Piece> => {
  const latest = new Map<Line["source"], Piece>()
  return lines.flatMap((line) => {
    let end = 0
    const passWords = (to: number) => {
      const last = latest.get(line.source)
      return last === undefined ? Infinity : (last.wordsAfter += countWords(line.text.slice(end, to).slice(0, 1000)))
    }
    const pieces = line.runs.map((run) => {
      const written = line.text.slice(run.from, Math.min(run.to, run.from + 32))
      const isOther = isOtherNumber(before({ line, run }), written, line.text.slice(run.to, run.to + 32))
      const piece = { line, run, wordsBefore: passWords(run.from), wordsAfter: 0, isOther }
      latest.set(line.source, piece)
      end = run.to
      return piece
    })
    passWords(line.text.length)
    return pieces
  })
}

/** Some groups of one piece. */
export interface Part {
  readonly piece: Piece
  readonly run: Run
}

/** A card's number, expiry or code. One that is not `isSure` may yet turn out to be harmless. */
export interface Found {
  readonly parts: ReadonlyArray<Part>
  readonly digits: string
  readonly isSure: boolean
}
