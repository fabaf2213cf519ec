/**
 * WAV files to and from 16-bit PCM.
 */
import { Bytes, Effect } from "effect"
import { AudioError } from "effect-duplex/protocol"
import wavefile from "wavefile"
import { messageOf } from "#common/text"
import * as G711 from "./G711.ts"
import { bytesOf } from "#common/bytes"
import { wavHeader } from "./internal/wavHeader.ts"
import * as Pcm from "./Pcm.ts"

/** The parts of a parsed file that `wavefile` types as plain objects. */
interface Parsed {
  readonly container: string
  readonly fmt: {
    readonly audioFormat: number
    readonly subformat: ReadonlyArray<number>
    readonly numChannels: number
    readonly sampleRate: number
    readonly blockAlign: number
    readonly bitsPerSample: number
  }
  readonly data: { readonly samples: Uint8Array; readonly chunkSize: number }
}

const extensible = 0xfffe
const compressed: Record<number, string> = { 2: "Microsoft ADPCM", 17: "IMA ADPCM", 49: "GSM 6.10", 85: "MP3" }

const unsupported = (what: string) => new AudioError({ reason: { _tag: "Unsupported" }, message: what })

// `wavefile` reads the container. Its own sample conversion takes wide integers for floats, and floats in an
// extensible header for integers, which would turn such files into noise with no error.
const toPcm16 = ({ container, data, fmt }: Parsed): Uint8Array | AudioError => {
  const code = fmt.audioFormat === extensible ? (fmt.subformat[0] ?? 0) & 0xffff : fmt.audioFormat
  const bytes = data.samples.subarray(0, data.chunkSize)
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length)
  const width = Math.ceil(fmt.bitsPerSample / 8)
  const little = container !== "RIFX"
  const convert = (read: (offset: number) => number) => {
    const samples = new Int16Array(Math.floor(bytes.length / width))
    for (let i = 0; i < samples.length; i++) samples[i] = read(i * width)
    return bytesOf(samples)
  }
  const scale = (value: number) => Math.max(-32_768, Math.min(32_767, Math.round(value * 32_768)))

  // Such a header does not say which three of the four bytes hold the sample.
  if (width === 3 && fmt.blockAlign === 4 * fmt.numChannels) {
    return unsupported("24-bit samples padded to 32 bits are not supported: save the file as 16-bit PCM")
  }
  if (code === 6 || code === 7) return G711.decode(code === 6 ? "alaw" : "mulaw", bytes)
  if (code === 1 && width === 1) return convert((at) => (view.getUint8(at) - 128) << 8)
  // Integer samples are left-justified, so the top two bytes are the 16-bit sample at any depth.
  if (code === 1 && width > 1) return convert((at) => view.getInt16(little ? at + width - 2 : at, little))
  if (code === 3 && width === 4) return convert((at) => scale(view.getFloat32(at, little)))
  if (code === 3 && width === 8) return convert((at) => scale(view.getFloat64(at, little)))
  const name = compressed[code] ?? `format ${code} at ${fmt.bitsPerSample} bits`
  return unsupported(`the encoding (${name}) is not supported: save the file as PCM, float or G.711`)
}

/**
 * Reads integer PCM of any depth, floats and G.711, in RIFF, RIFX or RF64, at 8 to 96 kHz. More than two channels are
 * mixed down to one.
 */
export const decode = Effect.fnUntraced(function* (file: Uint8Array): Effect.fn.Return<Pcm.Clip, AudioError> {
  const parsed = yield* Effect.try({
    try: () => new wavefile.WaveFile(file) as unknown as Parsed,
    catch: (cause) => new AudioError({ reason: { _tag: "NotWav" }, message: `not a WAV file (${messageOf(cause)})` })
  })
  const { numChannels, sampleRate } = parsed.fmt
  if (!(sampleRate >= 8000 && sampleRate <= 96_000)) {
    return yield* unsupported(`the sample rate (${sampleRate} Hz) is not supported: resample to 8000 to 96000 Hz`)
  }
  const pcm = toPcm16(parsed)
  if (pcm instanceof AudioError) return yield* pcm
  const data = pcm.subarray(0, pcm.length - (pcm.length % (numChannels * 2)))
  if (data.length === 0) return yield* new AudioError({ reason: { _tag: "Empty" }, message: "it holds no audio" })
  return numChannels === 2
    ? { sampleRate, channels: 2, data }
    : { sampleRate, channels: 1, data: Pcm.toMono(data, numChannels) }
})

/** A 16-bit PCM file. */
export const encode = (clip: Pcm.Clip): Uint8Array => Bytes.concat([wavHeader(clip, clip.data.length), clip.data])
