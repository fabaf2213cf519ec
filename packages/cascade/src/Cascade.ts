/**
 * A voice model made of four services: voice activity, speech-to-text, a text model and text-to-speech.
 */
import { type Duration, Effect, Layer, Option } from "effect"
import { type SpeechToText, type TextToSpeech, type VoiceActivity, VoiceProvider } from "effect-duplex"
import type { ProviderError } from "effect-duplex/protocol"
import { type LanguageModel, Model } from "effect/ai"
import { turnBased } from "#protocol/capabilities"
import { withFittedTools } from "#providers/tools/fittedTools"
import { connect, findEngines } from "./internal/connection.ts"
import { sampleRate } from "./internal/hearing/segmenter.ts"
import { resolveSettings } from "./internal/settings.ts"

export interface Options {
  /** The text model's name, for the log and for finding its price. Default: Effect's `Model.ModelName`, if provided. */
  readonly model?: string | undefined
  /** The silence that ends the caller's turn. Default 500 ms. */
  readonly endOfTurn?: Duration.Input | undefined
  /** Speech over the agent stops it after this long, even before any word is recognised. Default 800 ms. */
  readonly interruptAfter?: Duration.Input | undefined
  /** Whether words said over the agent only show that the caller is listening, as "mm-hm" does. Default: for English. */
  readonly isBackchannel?: ((words: string) => boolean) | undefined
  /** How long a stage may go without giving anything before it has failed. Default 8 seconds. */
  readonly stageTimeout?: Duration.Input | undefined
  /** How much of the conversation the text model is sent. Default 32 KiB, which is about 8,000 tokens. */
  readonly maxHistoryBytes?: number | undefined
  /** Whether the text model is sent the images of a typed message. Otherwise it gets their names. Default false. */
  readonly images?: boolean | undefined
}

const make = Effect.fnUntraced(function* (options: Options) {
  const model = options.model ?? Option.getOrUndefined(yield* Effect.serviceOption(Model.ModelName))
  const settings = yield* resolveSettings({ ...options, model })
  const engines = yield* findEngines
  const provider = VoiceProvider.of({
    id: "cascade",
    capabilities: { ...turnBased, reconfigures: true },
    inputSampleRate: sampleRate,
    connect: (call, listener) => connect(engines, settings, call, listener)
  })
  return withFittedTools(provider, "openai")
})

/** All its calls share the four services. It fails if an option is not valid. */
export const layer = (
  options: Options = {}
): Layer.Layer<
  VoiceProvider,
  ProviderError,
  VoiceActivity | SpeechToText | LanguageModel.LanguageModel | TextToSpeech
> => Layer.effect(VoiceProvider, make(options))
