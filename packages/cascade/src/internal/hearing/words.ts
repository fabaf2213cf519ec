import { cutUtf8, oneLine } from "#protocol/text"

/** Many times what anyone says in one piece. */
const maxPieceBytes = 4000

/** What was said, without the notes that recognisers make of other sounds: "[cough]", "(music)", "♪". */
export const wordsOf = (recognized: string): string => {
  const text = oneLine(cutUtf8(recognized, maxPieceBytes).replace(/\[\D*?\]|\(\D*?\)|\*\D*?\*|[♪♫]/g, " "))
  return /[\p{L}\p{N}]/u.test(text) ? text : ""
}

const hum = /^(?:[mh]+|u+[hm]+|hu+[hm]+|a+h+[am]*|o+h*|e+[hr]+m*|ahem|ugh)$/
const assent = /\b(?:all right|alright|i see|got it|ok|okay|right|sure|yes|yeah|yep|yup|wow|cool|nice|good|great)\b/g

/** Whether English words only show that the caller is listening. */
export const isBackchannel = (words: string): boolean =>
  (
    words
      .toLowerCase()
      .replace(assent, " ")
      .match(/[\p{L}\p{N}]+/gu) ?? []
  ).every((word) => hum.test(word))
