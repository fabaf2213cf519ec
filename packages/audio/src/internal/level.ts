/**
 * How loud audio is. These run for every frame.
 */
import { samplesOf } from "#common/bytes"
import { type Law, samplesOfCodes } from "#common/g711"

export const fullScale = 32_768

/** The mean square of the quietest audio that counts as sound. */
const audiblePower = (0.003 * fullScale) ** 2

const squares = (a: number, b: number) => (Math.imul(a, a) + Math.imul(b, b)) >>> 0

/** The sum of the squares of the samples, or a partial sum once that reaches `enough`. Speech gets there at once. */
export const energyOf = (pcm: Uint8Array, enough: number): number => {
  const samples = samplesOf(pcm)
  const at = (index: number) => samples[index] as number
  let sum = 0
  let i = 0
  for (; i + 4 <= samples.length && sum < enough; i += 4) {
    sum += squares(at(i), at(i + 1)) + squares(at(i + 2), at(i + 3))
  }
  for (; i < samples.length && sum < enough; i++) sum += squares(at(i), 0)
  return sum
}

const energyOfG711 = (law: Law, codes: Uint8Array, enough: number): number => {
  const samples = samplesOfCodes(law)
  let sum = 0
  for (let i = 0; i < codes.length && sum < enough; i++) sum += squares(samples[codes[i] as number] as number, 0)
  return sum
}

/**
 * Whether no sample of mu-law is above 56, as on a quiet line. Those codes all have these bits set, which takes a
 * fraction of the work of finding a level.
 */
export const isFaintMulaw = (codes: Uint8Array): boolean => {
  const faint = 0x78
  for (let i = 0; i < codes.length; i++) if (((codes[i] as number) & faint) !== faint) return false
  return true
}

/** The same for PCM within about 64 of zero, two samples at a time. It is false for bytes that are not aligned for that. */
const isFaintPcm = ({ buffer, byteOffset, length }: Uint8Array): boolean => {
  if (((byteOffset | length) & 3) !== 0) return false
  const pairs = new Int32Array(buffer, byteOffset, length >> 2)
  for (let i = 0; i < pairs.length; i++) if ((((pairs[i] as number) + 0x0040_0040) & ~0x007f_007f) !== 0) return false
  return true
}

/** `data` is G.711 if there is a `law`, and otherwise PCM. */
export const hasSound = (data: Uint8Array, law?: Law): boolean => {
  if (law === undefined ? isFaintPcm(data) : law === "mulaw" && isFaintMulaw(data)) return false
  const enough = audiblePower * (law === undefined ? data.length >> 1 : data.length)
  return enough > 0 && (law === undefined ? energyOf(data, enough) : energyOfG711(law, data, enough)) >= enough
}
