/** A word, up to three digits, a run of punctuation or of white space: each costs a tokenizer at least one token. */
const piece = /[^\p{L}\p{N}]?\p{L}{1,12}|\p{N}{1,3}| ?[^\s\p{L}\p{N}]{1,8}|\s+/gu

/** An estimate of the tokens in a text. It errs low, and never exceeds the text's length. */
export const tokensIn = (text: string): number => text.match(piece)?.length ?? 0
