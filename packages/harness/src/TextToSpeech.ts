import { Context, type Effect, type Scope, type Stream } from "effect"
import type { Pcm } from "#audio/core"
import type { ProviderError } from "effect-duplex/protocol"

/** Speaks for one call, one text at a time. */
export interface Speaker {
  /**
   * Says a clause or a sentence of plain text, as clips of whole samples at any rate. Interrupting it stops the work.
   * It may be called again after a failure or an interruption.
   */
  readonly speak: (text: string) => Stream.Stream<Pcm.Clip, ProviderError>
}

export interface TextToSpeechEngine {
  /** For the log, and for finding a price. */
  readonly model: string
  /** Whether it costs money. The seconds that it spoke are then logged as usage. */
  readonly billed?: boolean | undefined
  /** For an engine that leaves out what it cannot read: whether it would say all of `text`. */
  readonly canSay?: ((text: string) => boolean) | undefined
  /** Without a `voice`, it uses its own default. */
  readonly open: (options: {
    readonly voice?: string | undefined
  }) => Effect.Effect<Speaker, ProviderError, Scope.Scope>
}

/** Turns words into speech. */
export class TextToSpeech extends Context.Service<TextToSpeech, TextToSpeechEngine>()("effect-duplex/TextToSpeech") {}
