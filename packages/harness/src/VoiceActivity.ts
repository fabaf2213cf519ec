import { Context, Effect, Layer, type Scope } from "effect"
import { Pcm } from "#audio/core"
import type { ProviderError } from "effect-duplex/protocol"

/** Judges one caller's audio, in order. */
export interface VoiceDetector {
  /** For each frame, how likely it is to be speech, from 0 to 1. A frame is 32 ms of 16 kHz mono PCM: 1,024 bytes. */
  readonly detect: (frames: ReadonlyArray<Uint8Array>) => Effect.Effect<ReadonlyArray<number>, ProviderError>
}

/** The RMS, as a fraction of full scale, from which a frame counts as speech. */
const speechLevel = 0.01

/** Tells speech from silence and noise. */
export class VoiceActivity extends Context.Service<
  VoiceActivity,
  { readonly open: Effect.Effect<VoiceDetector, ProviderError, Scope.Scope> }
>()("effect-duplex/VoiceActivity") {
  /** Takes any loud sound for speech. It needs no model, so it suits tests, quiet lines and Cloudflare Workers. */
  static readonly layerLoudness: Layer.Layer<VoiceActivity> = Layer.succeed(VoiceActivity, {
    open: Effect.succeed<VoiceDetector>({
      detect: (frames) => Effect.sync(() => frames.map((frame) => (Pcm.rms(frame) >= speechLevel ? 1 : 0)))
    })
  })
}
