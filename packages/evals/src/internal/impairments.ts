import { Schema } from "effect"
import { G711, Pcm } from "effect-duplex/audio"
import { bytesOf, samplesOf } from "#common/bytes"

/** What happens to the caller's sound on its way. */
export const Impairments = Schema.Struct({
  /** Sends it at 8 kHz through mu-law, as a telephone line does. */
  g711: Schema.optional(Schema.Boolean),
  /** White noise, in decibels below full scale. Speech is near -20, so -45 is a slight hiss. */
  noiseDb: Schema.optional(Schema.Finite.check(Schema.isBetween({ minimum: -120, maximum: 0 }))),
  /** The share of 20 ms packets that become silence, from 0 to 1. */
  packetLoss: Schema.optional(Schema.Finite.check(Schema.isBetween({ minimum: 0, maximum: 1 })))
})

type Impairments = typeof Impairments.Type

/** Makes a function that degrades mono PCM at `sampleRate`. The same seed gives the same noise and losses. */
export const makeImpair = ({ g711, noiseDb, packetLoss = 0 }: Impairments, sampleRate: number, seed: number) => {
  // Uniform noise has an RMS of its peak over the root of three.
  const noisePeak = noiseDb === undefined ? 0 : 32_768 * Math.sqrt(3) * 10 ** (noiseDb / 20)
  const packet = Pcm.byteLength(20, { sampleRate, channels: 1 }) / 2
  let state = Math.imul(seed, 0x9e_37_79_b1) | 1
  const random = () => {
    state ^= state << 13
    state ^= state >>> 17
    state ^= state << 5
    return (state >>> 0) / 2 ** 32
  }
  return (pcm: Uint8Array): Uint8Array => {
    if (noisePeak === 0 && packetLoss === 0 && !g711) return pcm
    const samples = samplesOf(pcm).map((sample) =>
      Math.max(-32_768, Math.min(32_767, sample + noisePeak * (2 * random() - 1)))
    )
    for (let at = 0; at < samples.length; at += packet) if (random() < packetLoss) samples.fill(0, at, at + packet)
    return g711 ? G711.decode("mulaw", G711.encode("mulaw", bytesOf(samples))) : bytesOf(samples)
  }
}
