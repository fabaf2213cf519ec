import { oneLine } from "#common/text"

/** A URL, without the punctuation of the sentence around it. A bare name such as "example.com" is a word. */
export const url =
  /<?\b(?:[a-z]{2,10}:\/\/|mailto:|www\.|[a-z\d-]{1,63}(?:\.[a-z\d-]{2,63}){0,4}\.[a-z]{2,6}\/)\S*?(?=[.,;:!?)\]*"']*(?:\s|$))/gi

const rewrites: ReadonlyArray<readonly [RegExp, string]> = [
  // A link's target, and a footnote's mark.
  [/\]\(\S*\)|\[\^\w+\]/g, ""],
  [url, ""],
  [/<\/?[a-z][^<>]*>/gi, " "],
  // Headings, quotes, bullets and check boxes.
  [/^\s*(?:(?:#{1,6}|>+|[-+*•]|\[[ x]\])\s+)+/i, ""],
  [/!?\[|\]|`|~~|\\(?=\W)/g, ""],
  // Emphasis touches a word on one side only, unlike the signs in "2 * 3", "2*3" and "snake_case".
  [/(?<![\p{L}\p{N}])[*_]+(?=\S)|(?<=\S)[*_]+(?![\p{L}\p{N}])/gu, ""],
  [/^\s*\||\|\s*$/g, ""],
  [/\s*\|\s*/g, ", "],
  [/(?![©®™])[\p{Extended_Pictographic}\p{Regional_Indicator}\p{Emoji_Modifier}]\u200d?/gu, " "],
  [/\ufe0f|\u20e3|[\u{e0020}-\u{e007f}]/gu, ""],
  [/\(\s*\)/g, ""],
  [/\s+(?=[.,;:!?](?:\s|$))/g, ""]
]

/** One line of a model's text as it should be read out: no Markdown, emoji or URLs. It is empty if no word is left. */
export const speakable = (text: string): string => {
  const plain = oneLine(rewrites.reduce((result, [pattern, to]) => result.replace(pattern, to), text))
  return /[\p{L}\p{N}]/u.test(plain) ? plain : ""
}
