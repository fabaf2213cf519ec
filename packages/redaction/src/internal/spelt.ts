import { runsIn } from "./cards/numbers.ts"
import type { Replace } from "./cuts.ts"

/** How much of the text on either side of a number a pattern is shown. */
const context = 64

/**
 * `replace` for text in which a recogniser has spelt a number out, or put commas in it. A number of three digits or more
 * that `replace` would hide if it were written plainly is written so first.
 */
export const acrossSpelling =
  (replace: Replace): Replace =>
  (text) => {
    let [result, end] = ["", 0]
    for (const { digits, from, to } of runsIn(text)) {
      if (digits.length < 3 || !/\p{L}|, /u.test(text.slice(from, to))) continue
      const around = text.slice(Math.max(0, from - context), from) + digits + text.slice(to, to + context)
      if (replace(around).includes(digits)) continue
      result += text.slice(end, from) + digits
      end = to
    }
    return replace(result + text.slice(end))
  }
