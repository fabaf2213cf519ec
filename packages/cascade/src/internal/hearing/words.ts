import { excerpt, oneLine } from "#common/text"

/** Many times what anyone says in one piece. */
const maxPieceBytes = 4000

/** What was said, without the notes that recognisers make of other sounds: "[cough]", "(music)", "♪". */
export const wordsOf = (recognized: string): string => {
  const text = oneLine(excerpt(recognized, maxPieceBytes).replace(/\[(?!…\]$)\D*?\]|\(\D*?\)|\*\D*?\*|[♪♫]/g, " "))
  return /[\p{L}\p{N}]/u.test(text) ? text : ""
}

const hum = /^(?:[mh]+|u+[hm]+|hu+[hm]+|a+h+[am]*|o+h*|e+[hr]+m*|ahem|ugh)$/
const assent = /\b(?:all right|alright|i see|got it|ok|okay|right|sure|yes|yeah|yep|yup|wow|cool|nice|good|great)\b/g
/** What people say to stop a speaker, and anything that is a number or not English. */
const objection =
  /\b(?:stop|wait|no|nope|not|don't|hold|hang|sorry|excuse|pardon|hey|hello|what|why|how|who|when|where|which|again|repeat|slower|louder|actually|cancel|wrong|enough|quiet|skip|help|agent|operator|human|person|question|moment|second|please|bye|goodbye)\b|\p{N}|(?![a-z])\p{L}/u

/**
 * Whether English words only show that the caller is listening. A recogniser hears "mm-hm" as "Him" and "uh-huh" as
 * "But her", so one or two words count as that, unless they are an objection.
 */
export const isBackchannel = (words: string): boolean => {
  const rest = words.toLowerCase().replace(assent, " ")
  return !objection.test(rest) && (rest.match(/[a-z']+/g) ?? []).filter((word) => !hum.test(word)).length <= 2
}
