import { Context, Effect, type Scope, Stream } from "effect"
import type { Pcm } from "#audio/core"
import type { ProviderError, Usage } from "effect-duplex/protocol"

/** The words of one piece of speech, as far as they are known. Each replaces the one before. */
export interface Recognition {
  readonly text: string
  /** Set on the last recognition, by an engine that bills by tokens. */
  readonly usage?: Usage | undefined
}

/** Recognises one caller's speech, one piece at a time. */
export interface Recognizer {
  /**
   * `audio` is up to 15 seconds of 16 kHz mono PCM, which comes as it is spoken. The last recognition is the result,
   * and none means no words. It may be called again after a failure or an interruption.
   */
  readonly recognize: (audio: Stream.Stream<Uint8Array>) => Stream.Stream<Recognition, ProviderError>
}

export interface SpeechToTextEngine {
  /** For the log, and for finding a price. */
  readonly model: string
  /** Whether it costs money. Its tokens, or else the seconds that it was sent, are then logged as usage. */
  readonly billed?: boolean | undefined
  readonly open: Effect.Effect<Recognizer, ProviderError, Scope.Scope>
}

/** Turns speech into words. */
export class SpeechToText extends Context.Service<SpeechToText, SpeechToTextEngine>()("effect-duplex/SpeechToText") {
  /** An engine from a function that takes each piece whole. */
  static readonly fromClips = ({
    transcribe,
    ...engine
  }: Omit<SpeechToTextEngine, "open"> & {
    readonly transcribe: (clip: Pcm.Clip) => Effect.Effect<Recognition, ProviderError>
  }): SpeechToTextEngine => ({
    ...engine,
    open: Effect.succeed({
      recognize: (audio) =>
        Stream.fromEffect(
          Effect.flatMap(Stream.mkUint8Array(audio), (data) => transcribe({ sampleRate: 16_000, channels: 1, data }))
        )
    })
  })
}
