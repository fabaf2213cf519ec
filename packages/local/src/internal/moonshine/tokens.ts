/**
 * From Moonshine's tokens to text.
 */

/** Cuts a phrase that repeats at the end of `tokens`, three times or more, down to its first time. */
export const withoutLoop = (tokens: ReadonlyArray<number>): ReadonlyArray<number> => {
  let length = tokens.length
  for (let period = 1; period * 3 <= tokens.length; period++) {
    let end = tokens.length
    while (end > period && tokens[end - 1] === tokens[end - 1 - period]) end--
    if (tokens.length - end >= period * 2) length = Math.min(length, end)
  }
  return tokens.slice(0, length)
}

/** A piece of the vocabulary is text with "▁" for a space, one byte such as "<0x0A>", or a marker such as "<unk>". */
const bytesOf = (piece: string): Uint8Array => {
  const byte = /^<0x(..)>$/.exec(piece)?.[1]
  if (byte !== undefined) return Buffer.from(byte, "hex")
  return Buffer.from(/^<.+>$/.test(piece) ? "" : piece.replaceAll("▁", " "))
}

export const textOf = (tokens: ReadonlyArray<number>, vocabulary: ReadonlyArray<string>): string =>
  Buffer.concat(tokens.map((token) => bytesOf(vocabulary[token] ?? "")))
    .toString()
    .trim()
