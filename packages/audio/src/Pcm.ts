/**
 * Arithmetic on 16-bit little-endian PCM.
 */
import type { AudioFormat } from "effect-duplex/protocol"
import { bytesOf, samplesOf } from "#common/bytes"

const fullScale = 32_768
const audibleLevel = 0.003

/** Samples with their format. */
export interface Clip extends AudioFormat {
  readonly data: Uint8Array
}

/** How long `byteLength` bytes play. */
export const durationMs = (byteLength: number, format: AudioFormat): number =>
  (byteLength * 500) / (format.sampleRate * format.channels)

/** The size of `ms` milliseconds, rounded down to whole samples. */
export const byteLength = (ms: number, format: AudioFormat): number =>
  Math.floor((ms * format.sampleRate) / 1000) * format.channels * 2

/** The sum of the squares of the samples, or a partial sum once that reaches `enough`. Speech gets there at once. */
const energy = (data: Uint8Array, enough: number): number => {
  let sum = 0
  for (let i = 1; i < data.length && sum < enough; i += 2) {
    const sample = (((data[i] ?? 0) << 24) >> 16) | (data[i - 1] ?? 0)
    sum += sample * sample
  }
  return sum
}

/** The root mean square, as a fraction of full scale. */
export const rms = (data: Uint8Array): number =>
  data.length < 2 ? 0 : Math.sqrt(energy(data, Infinity) / (data.length >> 1)) / fullScale

/** Whether the RMS is at least 0.003 of full scale. Continuous models send silence as audio; this tells it from speech. */
export const isAudible = (data: Uint8Array): boolean => {
  const enough = (audibleLevel * fullScale) ** 2 * (data.length >> 1)
  return data.length >= 2 && energy(data, enough) >= enough
}

/** Averages interleaved channels. Mono comes back untouched. */
export const toMono = (data: Uint8Array, channels: number): Uint8Array => {
  if (channels === 1) return data
  const samples = samplesOf(data)
  const mono = new Int16Array(Math.floor(samples.length / channels))
  for (let i = 0; i < mono.length; i++) {
    let sum = 0
    for (let channel = 0; channel < channels; channel++) sum += samples[i * channels + channel] ?? 0
    mono[i] = Math.round(sum / channels)
  }
  return bytesOf(mono)
}
