/**
 * The telephone codecs: one byte a sample, to and from 16-bit PCM.
 */
import { decodeG711, encodeG711, type Law } from "#common/g711"

export type { Law }

export const decode = (law: Law, encoded: Uint8Array): Uint8Array => new Uint8Array(decodeG711(law, encoded))

export const encode = (law: Law, pcm: Uint8Array): Uint8Array => new Uint8Array(encodeG711(law, pcm))
