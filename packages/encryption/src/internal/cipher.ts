/**
 * AES-256-GCM from the platform. It is `node:crypto`, as Web Crypto costs several times as much for small pieces.
 */
import { lazy } from "#common/lazy"

export const keyBytes = 32
const [nonceBytes, tagBytes] = [12, 16]

export const hasCipher = () => globalThis.process?.getBuiltinModule?.("node:crypto") !== undefined

const platform = lazy(() => process.getBuiltinModule("node:crypto"))

/** Random bytes are drawn for many nonces at once. */
const nonces = { bytes: new Uint8Array(), used: 0 }

const newNonce = () => {
  if (nonces.used === nonces.bytes.length) {
    Object.assign(nonces, { bytes: crypto.getRandomValues(new Uint8Array(256 * nonceBytes)), used: 0 })
  }
  return nonces.bytes.subarray(nonces.used, (nonces.used += nonceBytes))
}

export const newKeyBytes = (): Uint8Array => crypto.getRandomValues(new Uint8Array(keyBytes))

/** `place` says where a ciphertext belongs. It opens nowhere else. */
export class Key {
  readonly #key: ReturnType<ReturnType<typeof platform>["createSecretKey"]>

  constructor(bytes: Uint8Array) {
    this.#key = platform().createSecretKey(bytes)
  }

  /** The ciphertext, which has the length of `bytes`, and apart from it the nonce and tag. */
  encrypt(bytes: Uint8Array, place: string): { readonly body: Uint8Array; readonly seal: Buffer } {
    const nonce = newNonce()
    const cipher = platform().createCipheriv("aes-256-gcm", this.#key, nonce).setAAD(Buffer.from(place))
    const body = cipher.update(bytes)
    cipher.final()
    return { body, seal: Buffer.concat([nonce, cipher.getAuthTag()]) }
  }

  /** Nothing if the key is another, or anything was altered. */
  decrypt(body: Uint8Array, seal: Uint8Array, place: string): Buffer | undefined {
    try {
      const decipher = platform().createDecipheriv("aes-256-gcm", this.#key, seal.subarray(0, nonceBytes), {
        authTagLength: tagBytes
      })
      const bytes = decipher.setAAD(Buffer.from(place)).setAuthTag(seal.subarray(nonceBytes)).update(body)
      decipher.final()
      return bytes
    } catch {
      return undefined
    }
  }

  /** As base64: the nonce, the tag and the ciphertext. */
  seal(content: string | Uint8Array, place: string): string {
    const { body, seal } = this.encrypt(Buffer.from(content), place)
    return Buffer.concat([seal, body]).toString("base64")
  }

  unseal(sealed: unknown, place: string): Buffer | undefined {
    const bytes = Buffer.from(String(sealed), "base64")
    return this.decrypt(bytes.subarray(nonceBytes + tagBytes), bytes.subarray(0, nonceBytes + tagBytes), place)
  }

  /** A keyed digest of 96 bits, in letters so that nothing takes it for a number. */
  digest(text: string): string {
    const hex = platform().createHmac("sha256", this.#key).update(text).digest("hex").slice(0, 24)
    return hex.replace(/\d/g, (digit) => String.fromCharCode(103 + Number(digit)))
  }
}
