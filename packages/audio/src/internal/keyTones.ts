/**
 * Takes the tones of a telephone's keys (DTMF) out of mu-law at 8 kHz. Each frame is judged as it comes, by its last few
 * milliseconds, so nothing is delayed and a tone is caught in the frame in which it begins.
 */
import { samplesOfCodes } from "#common/g711"
import { isFaintMulaw } from "./level.ts"

const sampleOf = samplesOfCodes("mulaw")

/** In mu-law a lower code is a louder sample, and this bit is its sign. */
const [silence, signBit] = [0xff, 0x80]

const frameSamples = 160

/** Short enough that a tone which is 1.5% off its frequency still fits. */
const blockSamples = 40

/** Fewer samples than this fit any pair of tones. */
const leastSamples = 12

/** Below the weakest tone that an exchange must accept. */
const leastPeak = 250

/** The share of a block's energy that may be something else than a key's tones: if it is the only block, and if not. */
const maxMisfit = { alone: 0.004, steady: 0.07 }

/** A tone's last frame and its echo follow the last frame that ends in it. */
const trailingSamples = 2 * frameSamples

const waveOf = (hz: number) =>
  [Math.cos, Math.sin].map((wave) =>
    Float64Array.from({ length: blockSamples }, (_, index) => wave((2 * Math.PI * hz * index) / 8000))
  )

type Wave = ReturnType<typeof waveOf>

const rowHertz = [697, 770, 852, 941]
const columnHertz = [1209, 1336, 1477, 1633]
const [rows, columns] = [rowHertz.map(waveOf), columnHertz.map(waveOf)]

const dot = (a: Float64Array, b: Float64Array, length: number) => {
  let sum = 0
  for (let i = 0; i < length; i++) sum += (a[i] ?? 0) * (b[i] ?? 0)
  return sum
}

/** Orthonormal vectors that span some waves over `length` samples. */
const basisOf = (waves: Wave, length: number) =>
  waves.reduce<Wave>((basis, wave) => {
    const rest = basis.reduce(
      (left, axis) => {
        const along = dot(left, axis, length)
        return left.map((value, i) => value - along * (axis[i] ?? 0))
      },
      wave.slice(0, length)
    )
    const norm = Math.sqrt(dot(rest, rest, length))
    return [...basis, rest.map((value) => value / norm)]
  }, [])

/** For each length of block, a basis for each of the 16 keys. Its first two vectors span the key's low tone. */
const keyBases: Array<Array<Wave>> = []
const basesFor = (length: number) =>
  (keyBases[length] ??= rows.flatMap((row) => columns.map((column) => basisOf([...row, ...column], length))))

const block = new Float64Array(blockSamples)

/** The share of `block` that is not one key's pair of tones. A single tone is no key. */
const misfit = (basis: Wave, length: number, energy: number) => {
  const share = (axis: number) => dot(block, basis[axis] ?? block, length) ** 2 / energy
  const low = share(0) + share(1)
  const high = low < 0.06 ? 0 : share(2) + share(3)
  return high < 0.06 ? 1 : 1 - low - high
}

const load = (codes: Uint8Array, from: number, length: number) => {
  for (let i = 0; i < length; i++) block[i] = sampleOf[codes[from + i] ?? silence] ?? 0
  return dot(block, block, length)
}

const factorsOf = (hertz: ReadonlyArray<number>) => hertz.map((hz) => 2 * Math.cos((2 * Math.PI * hz) / 8000))
const [rowFactors, columnFactors] = [factorsOf(rowHertz), factorsOf(columnHertz)]

/** About the energy of a whole `block` that is in the strongest of some tones, by Goertzel's method. */
const strongest = (factors: ReadonlyArray<number>) => {
  let most = 0
  for (const factor of factors) {
    let last = 0
    let before = 0
    for (let i = 0; i < blockSamples; i++) {
      const next = (block[i] ?? 0) + factor * last - before
      before = last
      last = next
    }
    most = Math.max(most, last * last + before * before - factor * last * before)
  }
  return (2 * most) / blockSamples
}

const endsInTone = (codes: Uint8Array, onset: number): boolean => {
  const length = Math.min(blockSamples, codes.length - onset)
  const energy = load(codes, codes.length - length, length)
  // Most of the energy of speech is below the lowest tone, and so it changes less from sample to sample.
  let change = 0
  for (let i = 1; i < length; i++) change += ((block[i] ?? 0) - (block[i - 1] ?? 0)) ** 2
  if (change < 0.3 * energy || change > 1.6 * energy) return false
  // That rules out most of the rest, for a tenth of the work of fitting it.
  if (length === blockSamples && strongest(rowFactors) + strongest(columnFactors) < 0.6 * energy) return false

  let best: Wave = []
  let least = 1
  for (const basis of basesFor(length)) {
    const found = misfit(basis, length, energy)
    if (found < least) best = basis
    least = Math.min(least, found)
  }
  if (least < maxMisfit.alone) return true
  if (!(least < maxMisfit.steady)) return false
  for (let from = codes.length - 2 * length; from >= onset; from -= length) {
    const earlier = load(codes, from, length)
    if (earlier > 2 * energy || earlier < energy / 2 || misfit(best, length, earlier) >= maxMisfit.steady) return false
  }
  return true
}

const peakOf = (codes: Uint8Array, end: number) => {
  let lowest = silence
  for (let i = 0; i < end; i++) lowest = Math.min(lowest, (codes[i] as number) | signBit)
  return sampleOf[lowest] ?? 0
}

/** Where in a frame a tone begins that lasts to its end, or -1. */
const toneStart = (codes: Uint8Array): number => {
  if (isFaintMulaw(codes)) return -1
  const peak = peakOf(codes, codes.length)
  if (peak < leastPeak) return -1
  let onset = 0
  while (3 * Math.abs(sampleOf[codes[onset] ?? 0] ?? peak) < peak) onset++
  // A tone may take a few samples to get loud.
  const start = Math.max(0, onset - 8)
  // It is too soon to tell what this is. Only a tone or a click is so sudden.
  if (codes.length - onset < leastSamples) return start > 0 && 30 * peakOf(codes, start) < peak ? start : -1
  return endsInTone(codes, onset) ? start : -1
}

/** Follows one stream. */
export class KeyToneFilter {
  #trailing = 0

  /** Gives `codes` itself if it has no tone, and otherwise a copy with silence in the tone's place. */
  push(codes: Uint8Array): Uint8Array {
    let result = codes
    for (let at = 0; at < codes.length; at += frameSamples) {
      const frame = codes.length <= frameSamples ? codes : codes.subarray(at, at + frameSamples)
      const start = toneStart(frame)
      const isTrailing = this.#trailing > 0
      this.#trailing =
        start >= 0 && frame.length - start >= leastSamples + 8 ? trailingSamples : this.#trailing - frame.length
      if (start < 0 && !isTrailing) continue
      if (result === codes) result = new Uint8Array(codes)
      result.fill(silence, at + (isTrailing ? 0 : start), at + frame.length)
    }
    return result
  }
}
