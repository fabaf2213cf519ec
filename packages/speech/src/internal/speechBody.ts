/**
 * Turns the body of an `/audio/speech` response into clips. Servers often ignore the format that was asked for, or
 * label it wrongly, so the first bytes decide how it is read.
 */
import { Bytes, Effect, Stream } from "effect"
import { Chunker, type Pcm } from "effect-duplex/audio"
import type { ProviderError } from "effect-duplex/protocol"
import { failure } from "./failures.ts"
import { maxSpeechBytes, tooMuchSpeech } from "./voices.ts"
import { type AudioReader, clipsOf, isSampleRate, latin1, makeWavReader, unsupportedAudio } from "./wavStream.ts"

/** Enough to tell the formats apart. */
const signatureBytes = 12

/** Quiet PCM often starts with 0xFFFF, so the patterns for MP3 and AAC take in more than their sync bits. */
const signatures = Object.entries({
  MP3: /^(ID3|\xff[\xe2\xe3\xf2\xf3\xfa\xfb][^\xf0-\xff])/,
  AAC: /^(\xff[\xf1\xf9]|.{4}ftyp)/s,
  Ogg: /^OggS/,
  FLAC: /^fLaC/,
  WebM: /^.E\xdf\xa3/s,
  AIFF: /^FORM/,
  text: /^[ -~\t\r\n]{12}/
})

const rawTypes = /^(audio\/(x-)?(pcm|raw)|application\/octet-stream|)\s*(;|$)/i

const readerFor = (start: Uint8Array, contentType: string, defaultRate: number): AudioReader | ProviderError => {
  const signature = latin1(start.subarray(0, signatureBytes))
  if (/^(RIFF|RIFX|RF64)/.test(signature)) return makeWavReader()
  const found = signatures.find(([, pattern]) => pattern.test(signature))
  if (found !== undefined) return unsupportedAudio(`it is ${found[0]}`)
  if (!rawTypes.test(contentType)) {
    const type = /^(audio|text|application)\/[a-z0-9.+-]{1,16}(?=;|$)/i.exec(contentType)?.[0] ?? "another format"
    return unsupportedAudio(`it has no WAV header, and is labelled as ${type}`)
  }
  const sampleRate = Number(/rate="?(\d+)/i.exec(contentType)?.[1] ?? defaultRate)
  const channels = Number(/channels="?(\d+)/i.exec(contentType)?.[1] ?? 1)
  if (!isSampleRate(sampleRate) || (channels !== 1 && channels !== 2)) {
    return unsupportedAudio(`it has ${channels} channels at ${sampleRate} Hz`)
  }
  const samples = new Chunker("speech", { sampleRate, channels })
  return { push: (bytes) => Effect.succeed(clipsOf(samples, bytes)), end: Effect.succeed([]) }
}

/** Raw PCM is taken to be at `defaultRate`, unless its content type gives a rate. */
export const decodeSpeech = (
  response: { readonly contentType: string; readonly body: Stream.Stream<Uint8Array, ProviderError> },
  defaultRate: number
): Stream.Stream<Pcm.Clip, ProviderError> =>
  Stream.suspend(() => {
    let start: Uint8Array = new Uint8Array()
    let reader: AudioReader | undefined
    let size = 0
    let spoke = false

    const begin = () => {
      const chosen = readerFor(start, response.contentType, defaultRate)
      return "push" in chosen ? (reader = chosen).push(start) : Effect.fail(chosen)
    }
    const push = (bytes: Uint8Array): ReturnType<AudioReader["push"]> => {
      if ((size += bytes.length) > maxSpeechBytes) return Effect.fail(tooMuchSpeech())
      if (reader !== undefined) return reader.push(bytes)
      start = Bytes.concat([start, bytes])
      return start.length < signatureBytes ? Effect.succeed([]) : begin()
    }
    const end = Effect.suspend(() => reader?.end ?? (size === 0 ? Effect.succeed([]) : begin())).pipe(
      // A server that fails after it has sent its headers can only end the body.
      Effect.filterOrFail(
        (clips) => spoke || clips.length > 0,
        () => failure("Closed", "no_audio", "The server answered with no audio")
      )
    )
    return response.body.pipe(
      Stream.mapEffect((bytes) => Effect.tap(push(bytes), (clips) => Effect.sync(() => (spoke ||= clips.length > 0)))),
      Stream.concat(Stream.fromEffect(end)),
      Stream.flattenIterable
    )
  })
