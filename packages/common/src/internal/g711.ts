/**
 * G.711 for the path of a frame: by tables that the library fills, and into pooled memory.
 */
import library from "alawmulaw"
import { allocate, samplesOf } from "./bytes.ts"

export type Law = "mulaw" | "alaw"

export const g711Rate = 8000

interface Tables {
  readonly samples: Int16Array
  /** By a sample's 16 bits, read as unsigned. */
  readonly codes: Uint8Array
}

const made: { [L in Law]?: Tables } = {}

const tablesOf = (law: Law) =>
  (made[law] ??= {
    samples: library[law].decode(Uint8Array.from({ length: 256 }, (_, code) => code)),
    codes: library[law].encode(Int16Array.from({ length: 65_536 }, (_, bits) => bits))
  })

export const isLaw = (value: unknown): value is Law => value === "mulaw" || value === "alaw"

/** The sample that each of the 256 codes stands for. */
export const samplesOfCodes = (law: Law): Int16Array => tablesOf(law).samples

export const decodeG711 = (law: Law, encoded: Uint8Array): Uint8Array => {
  const { samples } = tablesOf(law)
  const pcm = allocate(2 * encoded.length)
  const out = samplesOf(pcm)
  for (let i = 0; i < encoded.length; i++) out[i] = samples[encoded[i] ?? 0] ?? 0
  return pcm
}

/** Writes a byte for each sample into `encoded`, from `at` on. */
export const encodeG711 = (law: Law, pcm: Uint8Array, encoded = allocate(pcm.length >> 1), at = 0): Uint8Array => {
  const { codes } = tablesOf(law)
  const samples = samplesOf(pcm)
  for (let i = 0; i < samples.length; i++) encoded[at + i] = codes[(samples[i] as number) & 0xffff] as number
  return encoded
}
