/**
 * Arithmetic on 16-bit little-endian PCM.
 */
import type { AudioFormat } from "effect-duplex/protocol"
import { bytesOf, samplesOf } from "#common/bytes"
import { energyOf, fullScale, hasSound } from "./internal/level.ts"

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

/** The root mean square, as a fraction of full scale. */
export const rms = (data: Uint8Array): number =>
  data.length < 2 ? 0 : Math.sqrt(energyOf(data, Infinity) / (data.length >> 1)) / fullScale

/** Whether the RMS is at least 0.003 of full scale. Continuous models send silence as audio; this tells it from speech. */
export const isAudible = (data: Uint8Array): boolean => hasSound(data)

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
