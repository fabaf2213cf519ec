/**
 * The host's audio on its way in: checked, cut into frames, and made from text.
 */
import { Effect, Predicate, Schema, Stream } from "effect"
import { Pcm } from "#audio/core"
import { AudioFormat, type ProviderError, type SessionError } from "effect-duplex/protocol"
import { type Speaker, TextToSpeech } from "../../TextToSpeech.ts"
import type { Clip } from "../../model/speech.ts"
import { checker, invalid, providerError, sessionError } from "#protocol/checks"
import type { Journal } from "../journal/Journal.ts"

/** The host's audio goes out in the format that the vendors' does. */
export const outputFormat = { sampleRate: 24_000, channels: 1 } as const

const frameMs = 100
const maxClipMs = 600_000

/** How long the voice may take to open, or to give its next audio. */
const voiceTimeoutMs = 8000

const isFormat = Schema.is(AudioFormat)
const fileSignature = /^(RIFF....WAVE|RF64|RIFX|OggS|fLaC|ID3[^\P{Cc}\0]\0|FORM....AIF|....ftyp)/su

const tooLong = (what: string) => sessionError("LimitExceeded", `${what} longer than ${maxClipMs / 60_000} minutes`)

export const Words = Schema.String.check(
  Schema.isMaxLength(8000),
  Schema.makeFilter((text) => text.trim() !== "" || "it is blank")
)

/** Refuses text that `session.say` would. */
export const checkWords: (text: unknown) => Effect.Effect<string, SessionError> = checker("text", Words)

/** Refuses a clip that `session.play` would. */
export const checkClip = (given: Clip): Effect.Effect<Pcm.Clip, SessionError> => {
  if (!Predicate.isUint8Array(given?.data)) return Effect.fail(invalid("A clip's data must be a Uint8Array of PCM"))
  const { channels = 1, data, sampleRate } = given
  const format = { sampleRate, channels }
  const refuse = (why: string) => Effect.fail(invalid(`The clip cannot be played: ${why}`))
  if (fileSignature.test(String.fromCharCode(...data.subarray(0, 12)))) {
    return refuse("it is a sound file, and not 16-bit PCM. Read a WAV file with Wav.decode")
  }
  if (!isFormat(format)) {
    return refuse(`it must be mono or stereo at 8000 to 96000 Hz, and is ${channels} channels at ${sampleRate} Hz`)
  }
  if (data.length === 0) return refuse("it is empty")
  if (data.length % (2 * channels) !== 0) return refuse("it does not hold whole 16-bit samples")
  return Pcm.durationMs(data.length, format) > maxClipMs
    ? Effect.fail(tooLong("The clip is"))
    : Effect.succeed({ ...format, data })
}

/** They share the clip's memory. */
export const framesOf = ({ channels, data, sampleRate }: Pcm.Clip): ReadonlyArray<Pcm.Clip> => {
  const size = Pcm.byteLength(frameMs, { sampleRate, channels })
  return Array.from({ length: Math.ceil(data.length / size) }, (_, index) => ({
    sampleRate,
    channels,
    data: data.subarray(index * size, (index + 1) * size)
  }))
}

/** Starts to make speech of `text` at once, for the scope, so that it is ready when its turn comes. */
export const synthesize = Effect.fnUntraced(function* (
  journal: Journal["Service"],
  text: string,
  voice: string | undefined
) {
  const engine = yield* TextToSpeech
  if (engine.canSay?.(text) === false) {
    const message = `The voice ${engine.model} cannot say all of that text, which has a script or a sign that it does not read`
    return yield* providerError("Unsupported", message, "text_to_speech_failed")
  }
  const sentences = Array.from(new Intl.Segmenter(undefined, { granularity: "sentence" }).segment(text), (each) =>
    each.segment.trim()
  ).filter(Boolean)
  let ms = 0
  const bill = Effect.sync(() => {
    if (engine.billed !== true || ms === 0) return
    journal.record({ type: "usage.duration", source: "speech", model: engine.model, seconds: ms / 1000 })
  })
  const silent = (why: string, reason: "Timeout" | "Refused") =>
    Stream.fail(providerError(reason, `The voice ${engine.model} gave ${why}`, "text_to_speech_failed"))
  const inFull = (speak: Speaker["speak"]) => (sentence: string) => {
    const clips = Stream.filter(speak(sentence), (clip) => clip.data.length > 0)
    return /[\p{L}\p{N}]/u.test(sentence) ? Stream.orElseIfEmpty(clips, () => silent("no sound", "Refused")) : clips
  }
  const frames = yield* Stream.unwrap(
    Effect.map(engine.open({ voice }), ({ speak }) => Stream.flatMap(Stream.fromArray(sentences), inFull(speak)))
  ).pipe(
    Stream.timeoutOrElse({
      duration: voiceTimeoutMs,
      orElse: () => silent(`nothing for ${voiceTimeoutMs} ms`, "Timeout")
    }),
    Stream.mapEffect(checkClip),
    Stream.tap((clip) =>
      (ms += Pcm.durationMs(clip.data.length, clip)) > maxClipMs ? tooLong("The speech is") : Effect.void
    ),
    Stream.concat(Stream.suspend(() => (ms === 0 ? silent("no sound", "Refused") : Stream.empty))),
    Stream.ensuring(bill),
    Stream.map(framesOf),
    Stream.flattenIterable,
    Stream.toQueue({ capacity: "unbounded" })
  )
  return Stream.fromQueue(frames) as Stream.Stream<Pcm.Clip, SessionError | ProviderError>
})
