import { Pcm } from "effect-duplex/audio"
import { bytesOf } from "#common/bytes"

/** A sine wave as 16-bit mono PCM, loud enough to count as speech. */
export const tone = (ms: number, options?: { readonly sampleRate?: number; readonly hertz?: number }): Uint8Array => {
  const { hertz = 220, sampleRate = 24_000 } = options ?? {}
  const samples = new Int16Array(Pcm.byteLength(ms, { sampleRate, channels: 1 }) / 2)
  for (let i = 0; i < samples.length; i++) {
    samples[i] = Math.round(8000 * Math.sin((2 * Math.PI * hertz * i) / sampleRate))
  }
  return bytesOf(samples)
}
