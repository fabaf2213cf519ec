/** Reading a line of JSON whose layout is known, straight from its bytes. */

import { decodeBase64 } from "#common/base64"

const [encoder, decoder] = [new TextEncoder(), new TextDecoder()]

/** Text to look for, which is compared four bytes at a time. */
export interface Literal {
  readonly bytes: Uint8Array
  readonly fours: Int32Array
}

export const literal = (text: string): Literal => {
  const bytes = encoder.encode(text)
  const view = new DataView(bytes.buffer)
  return { bytes, fours: Int32Array.from({ length: bytes.length >> 2 }, (_, at) => view.getInt32(4 * at, true)) }
}

const base64Digits = encoder.encode("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/")

/** For each two bytes, 1 unless both are digits of base64. */
const strays = new Uint8Array(65_536).fill(1)
for (const high of base64Digits) for (const low of base64Digits) strays[(high << 8) | low] = 0

const straysIn = (view: DataView, at: number) => {
  const four = view.getInt32(at, true)
  return (strays[four & 0xffff] as number) | (strays[four >>> 16] as number)
}

const [quote, point, zero, equals, backslash] = [34, 46, 48, 61, 92]

/** More digits than these may not be a safe integer. */
const maxDigits = 15

/** A step that does not find what it expects sets `failed`, and what is read from then on means nothing. */
export class LineCursor {
  failed = false
  #at = 0
  #end = 0
  readonly #bytes: Uint8Array
  readonly #view: DataView

  constructor(bytes: Uint8Array) {
    this.#bytes = bytes
    this.#view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length)
  }

  start(from: number, end: number): void {
    this.#at = from
    this.#end = end
    this.failed = false
  }

  isDone(): boolean {
    return !this.failed && this.#at === this.#end
  }

  /** Passes over the text, if it comes next. */
  skips({ bytes, fours }: Literal): boolean {
    const from = this.#at
    if (from + bytes.length > this.#end) return false
    for (let i = 0; i < fours.length; i++) if (this.#view.getInt32(from + 4 * i, true) !== fours[i]) return false
    for (let i = 4 * fours.length; i < bytes.length; i++) if (this.#bytes[from + i] !== bytes[i]) return false
    this.#at += bytes.length
    return true
  }

  expect(text: Literal): this {
    if (!this.skips(text)) this.failed = true
    return this
  }

  #digits(): number {
    let [at, value] = [this.#at, 0]
    for (; at < this.#end; at++) {
      const digit = (this.#bytes[at] as number) - zero
      if (digit < 0 || digit > 9) break
      value = 10 * value + digit
    }
    if (at === this.#at) this.failed = true
    this.#at = at
    return value
  }

  /** A whole number that is not negative. */
  count(): number {
    const from = this.#at
    const value = this.#digits()
    const length = this.#at - from
    if (length > maxDigits || (length > 1 && this.#bytes[from] === zero)) this.failed = true
    return value
  }

  /** A number that is not negative, and has no exponent. */
  decimal(): number {
    const from = this.#at
    const whole = this.count()
    if (this.#at === this.#end || this.#bytes[this.#at] !== point) return whole
    const pointAt = this.#at++
    const fraction = this.#digits()
    if (this.#at - from > maxDigits) return Number(decoder.decode(this.#bytes.subarray(from, this.#at)))
    // Both are exact, so the one division rounds as parsing does.
    const scale = 10 ** (this.#at - pointAt - 1)
    return (whole * scale + fraction) / scale
  }

  /** Printable ASCII that needs no escape. */
  plainText(): string {
    const from = this.#at
    for (; this.#at < this.#end; this.#at++) {
      const byte = this.#bytes[this.#at] as number
      if (byte < 32 || byte > 126 || byte === quote || byte === backslash) break
    }
    return decoder.decode(this.#bytes.subarray(from, this.#at))
  }

  /** So many bytes, from base64. */
  decoded(byteLength: number): Uint8Array | undefined {
    const from = this.#at
    this.#at = Math.min(this.#end, from + 4 * Math.ceil(byteLength / 3))
    const bytes = this.failed ? undefined : decodeBase64(decoder.decode(this.#bytes.subarray(from, this.#at)))
    if (bytes?.length !== byteLength) this.failed = true
    return bytes
  }

  /** Passes over so many bytes in base64, and checks each digit. */
  base64(byteLength: number): this {
    const view = this.#view
    const whole = this.#at + 4 * Math.floor(byteLength / 3)
    const rest = byteLength % 3
    const end = rest === 0 ? whole : whole + 4
    if (this.failed || end > this.#end) {
      this.failed = true
      return this
    }
    let found = 0
    let at = this.#at
    for (; at + 16 <= whole; at += 16) {
      found |= straysIn(view, at) | straysIn(view, at + 4) | straysIn(view, at + 8) | straysIn(view, at + 12)
    }
    for (; at < end; at++) {
      const byte = view.getUint8(at)
      found |= at - whole <= rest ? (strays[byte * 257] as number) : byte ^ equals
    }
    this.failed = found !== 0
    this.#at = end
    return this
  }
}
