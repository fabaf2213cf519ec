/**
 * The other party of a phone call, however its number is written.
 */
import { Effect } from "effect"

export const partyPath = "phone.party"

export const isNumber = (party: string): boolean => /^\+?\d+$/.test(party)

/** A number without its spaces and punctuation, or the address that it is in. Anything else stays as it is. */
export const plainNumber = (party: string): string => {
  const number = /^(?:sips?|tel):(\+[\d.()-]+)(?:[@;]|$)/i.exec(party)?.[1] ?? party
  const plain = number.replace(/[\s\p{Pd}\p{Cf}.()/]/gu, "")
  return isNumber(plain) ? plain : party
}

/** What carriers give for every caller who withholds their number. Twilio spells the words on a keypad. */
export const isWithheld = (party: string): boolean =>
  /^(?:sips?:)?(?:anonymous|unknown|unavailable|restricted|blocked|private)(?:@|$)/i.test(party) ||
  /^\+?(?:266696687|8656696|86282452253|7378742833|2562533)$/.test(party)

/**
 * What stands for a number that a redaction hid. It is slow to make, since numbers are few enough to try, and is written
 * in letters, so that nothing takes it for a number. Stored logs depend on all of this.
 */
export const digestOf = (party: string): Effect.Effect<string> =>
  Effect.promise(async () => {
    const encoder = new TextEncoder()
    const key = await crypto.subtle.importKey("raw", encoder.encode(plainNumber(party)), "PBKDF2", false, [
      "deriveBits"
    ])
    const method = { name: "PBKDF2", hash: "SHA-256", salt: encoder.encode("effect-duplex party"), iterations: 50_000 }
    const bytes = new Uint8Array(await crypto.subtle.deriveBits(method, key, 128))
    return Array.from(bytes, (byte) => String.fromCharCode(97 + (byte >> 4), 97 + (byte & 15))).join("")
  })
