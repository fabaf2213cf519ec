/**
 * Finds numbers that come in pieces. A stored record cannot be changed, and holding one back would hold back the audio
 * behind it. So a piece is stored at once without the digits that it ends in, and those follow when the number is whole.
 */
import type { Released } from "#common/released"
import type { Replace } from "#redaction/cuts"

/** A number is over when nothing has been added to it for this long. */
const overAfterMs = 30_000

/** How many characters are held. Older ones are never stored. */
const maxHeld = 4096

/** How far back a piece is looked at for the start of a number, and how much earlier text it is matched with. */
const lookBack = 256

const digit = String.raw`\p{Nd}|\b(?:zero|oh|one|two|three|four|five|six|seven|eight|nine|double|triple)\b`
const separator = String.raw`[\s\p{Pd}.,/()]`
const numberAtEnd = new RegExp(`(?:${digit})(?:${digit}|${separator})*$`, "iu")
const partsOfNumbers = new RegExp(`${digit}|${separator}`, "giu")

const sharedLength = (at: (text: string, index: number) => string | undefined) => (a: string, b: string) => {
  let length = 0
  while (length < a.length && at(a, length) === at(b, length)) length++
  return length
}
const sharedStart = sharedLength((text, index) => text[index])
const sharedEnd = sharedLength((text, index) => text.at(-1 - index))

interface Piece {
  readonly sequence: number
  readonly atMs: number
  readonly text: string
}

/** The pieces of one source: one speaker's fragments, or the keys. */
export type Pieces = ReturnType<typeof makePieces>

/** Held text moves on to the next piece if that comes within `joinMs`. After a longer pause it keeps its own place. */
export const makePieces = (replace: Replace, joinMs: number) => {
  let held: Array<Piece> = []
  /**
   * The unredacted end of the stored text. Matching with it hides at least the end of a split secret that is not a
   * number.
   */
  let before = ""

  const textOf = (pieces: ReadonlyArray<Piece>) => pieces.map(({ text }) => text).join("")

  /** The number that `text` ends in, which may continue. Empty if `replace` hides each digit anyway. */
  const openNumber = (text: string): string => {
    const number = numberAtEnd.exec(text.slice(-lookBack))?.[0] ?? ""
    return number !== "" && !/\p{L}/u.test(number) && replace("7") !== "7" ? "" : number
  }

  /** Redacts pieces as one text or, if that is no match, each by itself. What stands for a match goes in the last. */
  const settle = (pieces: ReadonlyArray<Piece>, mayGoOn: boolean): Released => {
    const added = textOf(pieces)
    const whole = before + added
    const stored = before && replace(before)
    const replaced = whole && replace(whole)
    const settled = pieces.map(({ sequence, text }, index) => {
      if (replaced === stored + added) return { sequence, text: text && replace(text) }
      return { sequence, text: index === pieces.length - 1 ? replaced.slice(sharedStart(stored, replaced)) : "" }
    })
    // A match is forgotten once it is over, since `replace` need not give the same for it twice.
    const remembered = mayGoOn && openNumber(whole) !== "" ? whole.length : sharedEnd(whole, replaced)
    before = whole.slice(whole.length - Math.min(lookBack, remembered))
    return settled
  }

  /** Where the text that has to be held begins. A match is never cut in two. */
  const heldFrom = (text: string): number => {
    const from = text.length - openNumber(text).length
    if (from === text.length) return from
    const replaced = replace(text)
    return openNumber(replaced) === "" ? text.length : Math.min(from, sharedStart(text, replaced))
  }

  const hold = (pieces: ReadonlyArray<Piece>) => {
    let excess = textOf(pieces).length - maxHeld
    held = pieces.flatMap((piece) => {
      const text = piece.text.slice(Math.max(0, excess))
      excess -= piece.text.length
      return text === "" ? [] : [{ ...piece, text }]
    })
  }

  const hasText = ({ text }: Released[number]) => text !== ""

  return {
    /** Gives the text to store for a piece, and any that is now known to be harmless and belongs to earlier ones. */
    add(given: Piece): { readonly text: string; readonly released: Released } {
      const last = held.at(-1)
      const joins = last !== undefined && given.atMs - last.atMs <= joinMs
      const piece = joins ? { ...given, text: last.text + given.text } : given
      const earlier = joins ? held.slice(0, -1) : held
      const goesOn = last !== undefined && given.text.replace(partsOfNumbers, "") === ""
      const from = goesOn ? 0 : heldFrom(piece.text)
      if (goesOn || (from === 0 && piece.text !== "")) {
        hold([...earlier, piece])
        return { text: "", released: [] }
      }
      const settled = settle([...earlier, { ...piece, text: piece.text.slice(0, from) }], true)
      hold([{ ...piece, text: piece.text.slice(from) }])
      return { text: settled.at(-1)?.text ?? "", released: settled.slice(0, -1).filter(hasText) }
    },
    /** Gives what is held, redacted, if its number is over by this time. */
    release(nowMs: number): Released {
      const last = held.at(-1)
      if (last === undefined || nowMs - last.atMs < overAfterMs) return []
      const settled = settle(held, false)
      held = []
      return settled.filter(hasText)
    }
  }
}
