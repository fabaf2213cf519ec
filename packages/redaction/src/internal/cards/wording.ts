/**
 * What the words around a number, and the question that it answers, say that it is.
 */

const otherLead =
  /(?:\b(?:at|plus|(?<!followed )by|until|born (?:in|on))|\b(?:phone|mobile|cell|call me|order|room|suite|apartment|zip|postcode|extension|reference|ticket|id)\b[\p{L}\s':#]{0,16})\W*$/iu
const otherUnit =
  /^\W{0,2}(?:[ap]\.?m\b|o'clock|dollars|euros?|pounds|cents|bucks|percent|%|minutes|hours|days|people|of them|(?:\p{L}+ ){1,2}(?:street|road|avenue|lane|drive)\b)/iu
const otherShape = /^(?:\d\d?:\d\d|(?:1\W{1,2})?\d{3}\W{1,2}\d{3}\W\d{4})$/

/** Whether a number is a time, an amount, a phone number, an address or an id. */
export const isOtherNumber = (lead: string, written: string, after: string): boolean =>
  (otherLead.test(lead) && !/card/i.test(lead)) || otherShape.test(written) || otherUnit.test(after)

const otherTopic =
  /\b(?:phone|mobile|zip|post(?:al )?code|birth|address|how (?:much|many)|amount|(?:account|order) number)/i

export const asksOther = (question: string): boolean => otherTopic.test(question) && !/\bcard\b/i.test(question)

const otherCards =
  /\b(?:gift|loyalty|rewards?|insurance|member(?:ship)?|library|health|id|identity|sim|travel|student)\b/i

export const asksCardNumber = (question: string): boolean =>
  /\bcard number|\bnumber on (?:the|your) (?:\w+ )?card/i.test(question) && !otherCards.test(question)

/** Only a card has these. */
export const namesCardCode = (words: string): boolean => /\b(?:cv[vc]2?|csc)\b/i.test(words)

export const namesDetail = (words: string): boolean =>
  namesCardCode(words) || /\b(?:security|on the back|exp\b|expir|(?:valid|good) (?:until|till?|thr|to\b))/i.test(words)

/** Straight after a card, a code is its code unless it is said to be another. */
export const namesCode = (words: string): boolean =>
  /(?<!\b(?:zip|post|postal|area|door|promo|discount|confirmation) )\bcode\b/i.test(words)

/** Whether a number takes the place of the one before it. */
export const corrects = (lead: string): boolean =>
  /\b(?:sorry|no|i meant?|actually|correction|rather|make that)\b\D{0,16}$/i.test(lead)
