/**
 * Text-to-speech by `/audio/speech`, from OpenAI or from a server with the same API.
 */
import { Effect, Layer, Stream } from "effect"
import { TextToSpeech } from "effect-duplex"
import type { ProviderError } from "effect-duplex/protocol"
import { HttpBody, type HttpClient } from "effect/http"
import { invalidConfig } from "#providers/endpoint"
import { type AudioApiOptions, isOpenAi, makeAudioApi, withOpenAiEnvironment } from "./internal/audioApi.ts"
import { decodeSpeech } from "./internal/speechBody.ts"
import { checkSpeed, hasWords } from "./internal/voices.ts"
import { isSampleRate } from "./internal/wavStream.ts"

export interface Options extends AudioApiOptions {
  /** Default `gpt-4o-mini-tts`, or for a server other than OpenAI, `tts-1`. */
  readonly model?: string | undefined
  /** A name, or the id of a custom voice (`voice_…`), for sessions that set none. Default `alloy`. */
  readonly voice?: string | undefined
  /** From 0.25 to 4. Default 1. */
  readonly speed?: number | undefined
  /** How to speak, such as the tone or the accent. `tts-1` and `tts-1-hd` do not take it. */
  readonly instructions?: string | undefined
  /**
   * Asks for raw PCM, and says what its rate is. Without it, OpenAI is asked for its 24 kHz PCM, and any other server
   * for WAV, which states its rate.
   */
  readonly sampleRate?: number | undefined
}

const make = Effect.fnUntraced(function* (options: Options) {
  const api = yield* makeAudioApi(options, "/audio/speech")
  const { instructions, sampleRate = 24_000, speed } = options
  yield* checkSpeed(speed, 0.25, 4)
  if (!isSampleRate(sampleRate)) return yield* invalidConfig("sampleRate must be a whole number from 8000 to 96000")
  const model = options.model ?? (isOpenAi(options) ? "gpt-4o-mini-tts" : "tts-1")
  const format = isOpenAi(options) || options.sampleRate !== undefined ? "pcm" : "wav"

  const speakerFor = (name: string) => {
    const voice = name.startsWith("voice_") ? { id: name } : name
    return {
      speak: (input: string) =>
        hasWords(input)
          ? api.post(HttpBody.jsonUnsafe({ model, voice, input, response_format: format, speed, instructions })).pipe(
              Effect.map((response) => decodeSpeech(response, sampleRate)),
              Stream.unwrap
            )
          : Stream.empty
    }
  }

  return TextToSpeech.of({
    model,
    billed: api.billed,
    open: ({ voice }) => Effect.succeed(speakerFor(voice ?? options.voice ?? "alloy"))
  })
})

/** The engine, with no setting but `options`. */
export const layer = (options: Options): Layer.Layer<TextToSpeech, ProviderError, HttpClient.HttpClient> =>
  Layer.effect(TextToSpeech, make(options))

/**
 * `layer`, with what `options` leaves out taken from `Config`: `OPENAI_SPEECH_URL`, `OPENAI_SPEECH_MODEL`,
 * `OPENAI_SPEECH_VOICE` and `OPENAI_SPEECH_API_KEY`. The key falls back on `OPENAI_API_KEY` only for OpenAI's own host.
 */
export const layerConfig = (options: Options = {}): Layer.Layer<TextToSpeech, ProviderError, HttpClient.HttpClient> =>
  Layer.unwrap(Effect.map(withOpenAiEnvironment(options, "OPENAI_SPEECH"), layer))
