/**
 * What makes some digits a payment card's number, its expiry or its code.
 */
import creditCardType from "credit-card-type"
import { Recent } from "#common/recent"

const shortestCard = 13
export const longestCard = 19

/** No issuer's prefix is longer. The library copies each issuer that it gives, which is most of the cost of a search. */
const prefixLength = 8
const known = new Recent<string, ReturnType<typeof creditCardType>>(1000)

const issuersOf = (digits: string) => {
  const prefix = digits.slice(0, prefixLength)
  let issuers = known.get(prefix)
  if (issuers === undefined) known.set(prefix, (issuers = creditCardType(prefix)))
  return issuers
}

const passesLuhn = (digits: string) => {
  let sum = 0
  for (let at = 0; at < digits.length; at++) {
    const digit = (digits.charCodeAt(digits.length - 1 - at) - 48) * (1 + (at % 2))
    sum += digit > 9 ? digit - 9 : digit
  }
  return sum % 10 === 0
}

/** Whether more digits could make a card of these. */
export const mayBeginCard = (digits: string): boolean =>
  issuersOf(digits).some(({ lengths }) => lengths.some((length) => length > digits.length))

/**
 * `rare` is for a length that few of the issuer's cards have, and so counts only if the number stands by itself. Visa
 * once had 13 digits.
 */
export const cardIn = (digits: string): "usual" | "rare" | undefined => {
  const { length } = digits
  if (length < shortestCard || length > longestCard || !passesLuhn(digits)) return undefined
  const issuer = issuersOf(digits).find(
    ({ lengths, type }) => lengths.includes(length) || (type === "visa" && length === 13)
  )
  if (issuer === undefined) return undefined
  return length === 16 || (issuer.lengths[0] === length && issuer.lengths.length < 4) ? "usual" : "rare"
}

const expiry = String.raw`(?:(?:0?[1-9]|1[0-2])(?:20)?[2-5]\d|20[2-5]\d(?:0[1-9]|1[0-2]))`

export const isExpiry = (digits: string): boolean => new RegExp(`^${expiry}$`).test(digits)

export const isCode = (digits: string): boolean => /^\d{3,4}$/.test(digits)

export const isExpiryAndCode = (digits: string): boolean =>
  new RegExp(String.raw`^(?:${expiry}\d{3,4}|\d{3,4}${expiry})$`).test(digits)

export const isDetail = (digits: string): boolean => isExpiry(digits) || isCode(digits) || isExpiryAndCode(digits)
