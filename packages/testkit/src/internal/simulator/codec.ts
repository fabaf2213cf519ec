import * as Base64 from "effect/encoding/Base64"
import { G711, Pcm } from "effect-duplex/audio"

/** An audio format, as the protocols of OpenAI and xAI name it. */
export interface Format {
  readonly type?: "audio/pcm" | "audio/pcmu" | "audio/pcma" | undefined
  readonly rate?: number | undefined
}

export const defaultFormat = { type: "audio/pcm", rate: 24_000 } as const

/** Converts between a wire's audio and 16-bit mono PCM at the same rate. */
export const codecOf = (format: Format = defaultFormat) => {
  const law = format.type === "audio/pcmu" ? "mulaw" : format.type === "audio/pcma" ? "alaw" : undefined
  const sampleRate = law === undefined ? (format.rate ?? defaultFormat.rate) : 8000
  return {
    sampleRate,
    decode: (audio: Uint8Array) => (law === undefined ? audio : G711.decode(law, audio)),
    toBase64: (pcm: Uint8Array) => Base64.encode(law === undefined ? pcm : G711.encode(law, pcm)),
    msOf: (pcm: Uint8Array) => pcm.length / (sampleRate / 500),
    bytesIn: (ms: number) => Pcm.byteLength(ms, { sampleRate, channels: 1 })
  }
}

export type Codec = ReturnType<typeof codecOf>
