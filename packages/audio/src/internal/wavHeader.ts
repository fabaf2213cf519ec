import type { AudioFormat } from "effect-duplex/protocol"
import type { Law } from "#common/g711"

/** The sizes in a WAV file's header have 32 bits. */
export const maxWavBytes = 2 ** 32 - 45

/** What comes before `dataBytes` of 16-bit PCM, or of G.711 with a `law`. `wavefile` writes only whole files, and takes seconds for minutes. */
export const wavHeader = ({ channels, sampleRate }: AudioFormat, dataBytes: number, law?: Law): Uint8Array => {
  const [tag, width] = law === undefined ? [1, 2] : [law === "alaw" ? 6 : 7, 1]
  const header = new TextEncoder().encode(`RIFF____WAVEfmt ${"_".repeat(20)}data____`)
  const view = new DataView(header.buffer, header.byteOffset)
  view.setUint32(4, 36 + dataBytes + (dataBytes % 2), true)
  view.setUint32(16, 16, true)
  view.setUint16(20, tag, true)
  view.setUint16(22, channels, true)
  view.setUint32(24, sampleRate, true)
  view.setUint32(28, sampleRate * channels * width, true)
  view.setUint16(32, channels * width, true)
  view.setUint16(34, 8 * width, true)
  view.setUint32(40, dataBytes, true)
  return header
}
