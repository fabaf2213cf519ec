/**
 * Reads a WAV file while it arrives. A server that streams one cannot know its length, so it writes a placeholder for
 * the size, or the size of the first part only, or a whole file for each part.
 */
import { Bytes, Effect } from "effect"
import { Chunker, type Pcm, Wav } from "effect-duplex/audio"
import type { ProviderError } from "effect-duplex/protocol"
import { failure } from "./failures.ts"

/** Takes a body's bytes, cut anywhere, and gives the audio that they complete. */
export interface AudioReader {
  readonly push: (bytes: Uint8Array) => Effect.Effect<ReadonlyArray<Pcm.Clip>, ProviderError>
  readonly end: Effect.Effect<ReadonlyArray<Pcm.Clip>, ProviderError>
}

/** The largest chunk of a file, other than its samples. */
const maxChunkBytes = 64 * 1024

export const unsupportedAudio = (why: string) =>
  failure("Unsupported", "unsupported_audio", `The server's speech cannot be played as PCM or WAV: ${why}`)

export const isSampleRate = (rate: number): boolean => Number.isInteger(rate) && rate >= 8000 && rate <= 96_000

export const latin1 = (bytes: Uint8Array): string => String.fromCharCode(...bytes)

/** The whole samples that `bytes` completes, as one clip or none. */
export const clipsOf = (samples: Chunker, bytes: Uint8Array): Array<Pcm.Clip> => {
  const chunk = samples.push(bytes)
  return chunk === undefined ? [] : [{ sampleRate: chunk.sampleRate, channels: chunk.channels, data: chunk.data }]
}

/** What cuts the samples of a `fmt ` chunk's format, if they are 16-bit PCM and so need no conversion. */
const chunkerFor = (chunk: DataView): Chunker | undefined => {
  if (chunk.byteLength < 24 || chunk.getUint16(8, true) !== 1 || chunk.getUint16(22, true) !== 16) return undefined
  const channels = chunk.getUint16(10, true)
  const sampleRate = chunk.getUint32(12, true)
  return isSampleRate(sampleRate) && (channels === 1 || channels === 2)
    ? new Chunker("speech", { sampleRate, channels })
    : undefined
}

/** 16-bit PCM comes out as it arrives. A file in any other encoding is collected, and converted at its end. */
export const makeWavReader = (): AudioReader => {
  let pending: Uint8Array = new Uint8Array()
  /** Where `pending` starts in the body. */
  let position = 0
  let samples: Chunker | undefined
  let sampleBytesLeft = 0
  let streaming = false
  /** The file so far, which is kept until its samples turn out to need no conversion. */
  const file: Array<Uint8Array> = []

  /** Reads the chunk at the start of `pending`, and gives the number of bytes that it used. */
  const readChunk = (): number | "incomplete" | "unreadable" => {
    if (pending.length < 8) return "incomplete"
    const id = latin1(pending.subarray(0, 4))
    const view = new DataView(pending.buffer, pending.byteOffset, pending.length)
    const size = view.getUint32(4, true)
    if (id === "RIFF") return pending.length < 12 ? "incomplete" : 12
    if (id === "data") {
      if (samples === undefined) return "unreadable"
      streaming = true
      sampleBytesLeft = size === 0 ? Infinity : size
      return 8
    }
    if (!/^[\w ]{4}$/.test(id) || size > maxChunkBytes) {
      if (!streaming || samples === undefined) return "unreadable"
      // This is no chunk, so the samples go on past their stated size.
      sampleBytesLeft = Infinity
      return 0
    }
    const length = 8 + size + (size % 2)
    if (pending.length < length) return "incomplete"
    if (id === "fmt ") samples = chunkerFor(new DataView(pending.buffer, pending.byteOffset, length))
    return length
  }

  let collecting = false
  const push: AudioReader["push"] = (bytes) => {
    if (!streaming) file.push(bytes)
    if (collecting) return Effect.succeed([])
    pending = pending.length === 0 ? bytes : Bytes.concat([pending, bytes])
    const clips: Array<Pcm.Clip> = []
    while (pending.length > 0) {
      let used: ReturnType<typeof readChunk> = Math.min(sampleBytesLeft, pending.length)
      if (used > 0 && samples !== undefined) {
        clips.push(...clipsOf(samples, pending.subarray(0, used)))
        sampleBytesLeft -= used
      } else {
        used = readChunk()
      }
      if (used === "unreadable") {
        if (streaming) return Effect.fail(unsupportedAudio("its encoding changes part of the way through"))
        collecting = true
      }
      if (used === "unreadable" || used === "incomplete") break
      pending = pending.subarray(used)
      position += used
    }
    return Effect.succeed(clips)
  }

  const wholeFile = () => {
    const whole = Bytes.concat(file)
    // `Wav.decode` reads a size of zero as no audio, so it is replaced by the maximum, which reads to the end.
    if (latin1(whole.subarray(position, position + 8)) === "data\0\0\0\0") whole.fill(0xff, position + 4, position + 8)
    return whole
  }

  const end = Effect.suspend(() =>
    collecting
      ? Effect.mapBoth(Wav.decode(wholeFile()), {
          onSuccess: (clip) => [clip],
          onFailure: (error) => unsupportedAudio(error.message)
        })
      : Effect.succeed([])
  )
  return { push, end }
}
