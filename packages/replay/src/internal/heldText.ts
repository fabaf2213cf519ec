import type { SessionEvent } from "effect-duplex/protocol"
import { releasedBy } from "#common/released"

/** Puts the digits that a redaction held back into the fragments and key presses that they came from. */
export const makeHeldText = () => {
  /** The text of each redacted fragment or key press, by sequence. */
  const texts = new Map<number, string>()
  const presses: Array<number> = []

  /** Keys that were stored together go back to the empty presses before them, one each. */
  const spread = (sequence: number) => {
    const keys = texts.get(sequence) ?? ""
    const end = presses.lastIndexOf(sequence) + 1
    if (!/^[\d*#A-D]+$/.test(keys) || end < keys.length) return
    const own = presses.slice(end - keys.length, end)
    if (own.slice(0, -1).every((press) => texts.get(press) === "")) {
      own.forEach((press, index) => texts.set(press, keys.charAt(index)))
    }
  }

  return {
    add(event: SessionEvent): void {
      if (event.redacted !== true) return
      for (const { sequence, text } of releasedBy(event)) {
        texts.set(sequence, (texts.get(sequence) ?? "") + text)
        spread(sequence)
      }
      if (event.type === "transcript.fragment") texts.set(event.sequence, event.text)
      if (event.type !== "key.pressed") return
      texts.set(event.sequence, event.key)
      presses.push(event.sequence)
      spread(event.sequence)
    },
    /** The text or the key of a record, if a redaction changed it. */
    of: (sequence: number): string | undefined => texts.get(sequence)
  }
}
