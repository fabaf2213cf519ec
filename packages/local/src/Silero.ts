/**
 * Voice activity detection with the Silero v6 model, in a worker thread. It needs the package `onnxruntime-web`.
 */
import { Effect, Layer } from "effect"
import { VoiceActivity } from "effect-duplex"
import { ProviderError } from "effect-duplex/protocol"
import * as EngineThread from "./internal/EngineThread.ts"
import { frameBytes, initialState, type Reply, type Request } from "./internal/silero/messages.ts"

/** A long list is sent in parts of this many frames, so that other calls get their turn in between. */
const framesPerRequest = 32

const make = Effect.gen(function* () {
  const thread = yield* EngineThread.make<Request, Reply>({
    name: "Silero",
    script: "silero/worker.js",
    peer: "onnxruntime-web",
    deadline: "5 seconds",
    queueLimit: 1024
  })

  const open = Effect.sync(() => {
    // The call holds its state and the worker holds none, so a call outlives a worker and has nothing to release.
    let state = initialState()
    const detect = Effect.fnUntraced(function* (frames: ReadonlyArray<Uint8Array>) {
      const wrong = frames.find((frame) => frame.length !== frameBytes)
      if (wrong !== undefined) {
        const message = `Silero takes frames of ${frameBytes} bytes, and got one of ${wrong.length}.`
        return yield* new ProviderError({ reason: { _tag: "Unsupported" }, message })
      }
      const probabilities: Array<number> = []
      for (let start = 0; start < frames.length; start += framesPerRequest) {
        // Copied, because posting a view would send the whole buffer behind it.
        const part = frames.slice(start, start + framesPerRequest).map((frame) => new Uint8Array(frame))
        const reply = yield* thread.request({ frames: part, state })
        state = reply.state
        probabilities.push(...reply.probabilities)
      }
      return probabilities
    })
    return { detect }
  })

  return VoiceActivity.of({ open })
})

/** Loads the model once, for all calls. */
export const layer: Layer.Layer<VoiceActivity, ProviderError> = Layer.effect(VoiceActivity, make)
