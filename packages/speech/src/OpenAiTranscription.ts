/**
 * Speech-to-text by `/audio/transcriptions`, from OpenAI or from a server with the same API.
 */
import { Effect, Layer, Option, Schema } from "effect"
import { type Recognition, SpeechToText } from "effect-duplex"
import { Pcm, Wav } from "effect-duplex/audio"
import type { ProviderError } from "effect-duplex/protocol"
import { HttpBody, type HttpClient } from "effect/http"
import { oneLine, utf8Length } from "#common/text"
import { TokenUsage, usageOf } from "#providers/realtime/frames"
import { readText } from "#common/http"
import { type AudioApiOptions, isOpenAi, makeAudioApi, withOpenAiEnvironment } from "./internal/audioApi.ts"
import { failure, vendorError } from "./internal/failures.ts"

export interface Options extends AudioApiOptions {
  /** Default `gpt-transcribe`, or for a server other than OpenAI, `whisper-1`. */
  readonly model?: string | undefined
  /** An ISO 639-1 code such as `en`. Default: the model detects it. */
  readonly language?: string | undefined
  /** Text that guides the style of the transcript. */
  readonly prompt?: string | undefined
  /** Names and terms to expect. They are keywords for `gpt-transcribe`, and added to the prompt for other models. */
  readonly keywords?: ReadonlyArray<string> | undefined
}

/** OpenAI refuses a shorter clip, and no word fits in one. */
const shortestClipMs = 100
const maxReplyBytes = 1024 * 1024

const decodeReply = Schema.decodeUnknownOption(
  Schema.fromJsonString(Schema.Struct({ text: Schema.String, usage: Schema.optional(Schema.Unknown) }))
)
const decodeTokens = Schema.decodeUnknownOption(TokenUsage)

const hintsFor = (model: string, { language, prompt, keywords = [] }: Options) =>
  model.startsWith("gpt-transcribe")
    ? { "languages[]": language, "keywords[]": keywords, prompt }
    : { language, prompt: [prompt, keywords.join(", ")].filter(Boolean).join(" ") }

const formOf = (clip: Pcm.Clip, model: string, options: Options) => {
  const form = new FormData()
  form.append("file", new Blob([Wav.encode(clip).slice()], { type: "audio/wav" }), "speech.wav")
  for (const [name, values] of Object.entries({ model, response_format: "json", ...hintsFor(model, options) })) {
    for (const value of [values].flat()) if (value) form.append(name, value)
  }
  return HttpBody.formData(form)
}

const make = Effect.fnUntraced(function* (options: Options) {
  const api = yield* makeAudioApi(options, "/audio/transcriptions")
  const model = options.model ?? (isOpenAi(options) ? "gpt-transcribe" : "whisper-1")

  const transcribe = Effect.fnUntraced(function* (clip: Pcm.Clip) {
    if (Pcm.durationMs(clip.data.length, clip) < shortestClipMs) return { text: "" }
    const response = yield* api.post(formOf(clip, model, options))
    const body = yield* readText(response.body, maxReplyBytes)
    if (utf8Length(body) > maxReplyBytes) {
      return yield* failure("Closed", "response_too_large", `${api.host} answered with over ${maxReplyBytes} bytes`)
    }
    const reply = decodeReply(body)
    if (Option.isNone(reply)) {
      // Some servers report an error with status 200. Any other body may hold the caller's words, so it is not quoted.
      const said = /^\s*\{\s*"error"/.test(body) ? body : ""
      return yield* vendorError(`${api.host} answered with no transcript in JSON`, { body: said }, response.scrub)
    }
    const usage = Option.getOrUndefined(Option.map(decodeTokens(reply.value.usage), usageOf))
    // whisper.cpp writes this marker where it heard nothing.
    const text = oneLine(reply.value.text.replaceAll("[BLANK_AUDIO]", ""))
    return { text, ...(usage && { usage }) } satisfies Recognition
  }, Effect.scoped)

  return SpeechToText.fromClips({ model, billed: api.billed, transcribe })
})

/** The engine, with no setting but `options`. */
export const layer = (options: Options): Layer.Layer<SpeechToText, ProviderError, HttpClient.HttpClient> =>
  Layer.effect(SpeechToText, make(options))

/**
 * `layer`, with what `options` leaves out taken from `Config`: `OPENAI_TRANSCRIPTION_URL`,
 * `OPENAI_TRANSCRIPTION_MODEL` and `OPENAI_TRANSCRIPTION_API_KEY`. The key falls back on `OPENAI_API_KEY` only for
 * OpenAI's own host.
 */
export const layerConfig = (options: Options = {}): Layer.Layer<SpeechToText, ProviderError, HttpClient.HttpClient> =>
  Layer.unwrap(Effect.map(withOpenAiEnvironment(options, "OPENAI_TRANSCRIPTION"), layer))
