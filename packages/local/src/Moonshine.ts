/**
 * English speech recognition with the Moonshine tiny model, in a worker thread. It needs the package
 * `onnxruntime-web`.
 */
import { Effect, Layer, Stream } from "effect"
import { SpeechToText } from "effect-duplex"
import { ProviderError } from "effect-duplex/protocol"
import { Pcm } from "#audio/core"
import * as EngineThread from "./internal/EngineThread.ts"

const maxSeconds = 20
const maxBytes = Pcm.byteLength(maxSeconds * 1000, { sampleRate: 16_000, channels: 1 })

/** A whole piece, in a buffer of its own. It fails as soon as the piece is too long, so an endless one is not kept. */
const collect = Effect.fnUntraced(function* (audio: Stream.Stream<Uint8Array>) {
  let length = 0
  const limited = Stream.tap(audio, (chunk) => {
    length += chunk.length
    if (length <= maxBytes) return Effect.void
    const message = `Moonshine takes at most ${maxSeconds} seconds of audio at a time.`
    return Effect.fail(new ProviderError({ reason: { _tag: "Unsupported" }, message }))
  })
  return new Uint8Array(yield* Stream.mkUint8Array(limited))
})

const make = Effect.gen(function* () {
  const thread = yield* EngineThread.make<Uint8Array, string>({
    name: "Moonshine",
    script: "moonshine/worker.js",
    peer: "onnxruntime-web",
    deadline: "30 seconds",
    queueLimit: 32
  })
  const recognize = (audio: Stream.Stream<Uint8Array>) =>
    collect(audio).pipe(
      Effect.flatMap(thread.request),
      Effect.map((text) => ({ text })),
      Stream.fromEffect
    )
  return SpeechToText.of({ model: "moonshine-tiny", billed: false, open: Effect.succeed({ recognize }) })
})

/** Loads the model once, for all calls. It recognises one piece at a time, of up to 20 seconds, once the piece ends. */
export const layer: Layer.Layer<SpeechToText, ProviderError> = Layer.effect(SpeechToText, make)
