/** What becomes of the characters that Unicode does not break down into ASCII letters and accents. */
const replacements: ReadonlyArray<readonly [RegExp, string]> = [
  [/[\p{M}\p{Cf}]/gu, ""],
  [/[‘’‚ʼ′]/g, "'"],
  [/[“”„«»]/g, '"'],
  [/(?<=\d)–(?=\d)/g, " to "],
  [/\s*[–—―]\s*/g, ", "],
  [/[‐‒−]/g, "-"],
  [/⁄/g, "/"],
  [/£(\d+(?:[.,]\d+)*)/g, "$1 pounds "],
  [/€(\d+(?:[.,]\d+)*)/g, "$1 euros "],
  [/€/g, " euros "],
  [/°/g, " degrees "],
  [/ß/g, "ss"],
  [/æ/gi, "ae"],
  [/œ/gi, "oe"],
  [/ø/gi, "o"],
  [/ł/gi, "l"],
  [/[đð]/gi, "d"],
  [/þ/gi, "th"],
  [/ı/g, "i"]
]

const simplify = (text: string): string => {
  // Without the space, "1½" would become "11/2".
  const decomposed = text.replace(/[¼-¾⅐-⅞]/g, " $&").normalize("NFKD")
  return replacements.reduce((result, [pattern, ascii]) => result.replace(pattern, ascii), decomposed)
}

/** The nearest printable ASCII, which is all that Flite's English voices read. Other scripts are left out. */
export const toAscii = (text: string): string =>
  simplify(text)
    .replace(/[^!-~]+/g, " ")
    .trim()

/** Whether `toAscii` keeps every letter, digit and sign that a reader would say. */
export const isKeptWhole = (text: string): boolean => !/(?![!-~])[\p{L}\p{N}\p{Sc}\p{Sm}§¶‰]/u.test(simplify(text))
