/**
 * Speaks texts on one socket to Cartesia. Each text is a context of its own, and frames name their context.
 */
import { Cause, Clock, Effect, Option, Predicate, Queue, Schema, Stream } from "effect"
import type { Speaker } from "effect-duplex"
import type { ProviderError } from "effect-duplex/protocol"
import { Chunker, type Pcm } from "#audio/core"
import { decodeBase64 } from "#common/base64"
import { maybe } from "#providers/wire"
import type { Options } from "../Cartesia.ts"
import type { Connection } from "./connection.ts"
import { failure, vendorError } from "./failures.ts"
import { maxSpeechBytes, tooMuchSpeech } from "./voices.ts"

/** The version of the API that these frames belong to. */
export const apiVersion = "2026-08-14"

const format = { sampleRate: 24_000, channels: 1 } as const
/** A socket is given up when interrupted texts have waited this long, in all, since its last frame. */
const longestSilenceMs = 1000
const maxUnreadChunks = 8192

const decodeFrame = Schema.decodeUnknownOption(
  Schema.fromJsonString(
    Schema.Struct({
      type: Schema.String,
      context_id: maybe(Schema.String),
      done: maybe(Schema.Boolean),
      status_code: maybe(Schema.Int),
      data: Schema.optional(Schema.Unknown)
    })
  )
)

type Settings = Pick<Options, "model" | "voice" | "language" | "speed">

const requestFor = (contextId: string, transcript: string, { language, model, speed, voice }: Settings) => ({
  context_id: contextId,
  model_id: model,
  voice,
  transcript,
  language,
  generation_config: speed === undefined ? undefined : { speed },
  output_format: { container: "raw", encoding: "pcm_s16le", sample_rate: format.sampleRate },
  continue: false
})

export const makeSpeaker = (connection: Connection, settings: Settings): Speaker => {
  const send = (frame: object) => connection.socket.send(JSON.stringify(frame))
  let silentMs = 0

  const speak = Effect.fnUntraced(function* (text: string) {
    const out = yield* Queue.dropping<Pcm.Clip, ProviderError | Cause.Done>(maxUnreadChunks)
    const contextId = crypto.randomUUID()
    const samples = new Chunker(contextId, format)
    const clock = yield* Clock.Clock
    let waitingSince = clock.currentTimeMillisUnsafe()
    let size = 0
    let generating = true

    const fail = (error: ProviderError) => void Queue.failCauseUnsafe(out, Cause.fail(error))

    const onAudio = (data: unknown) => {
      const bytes = Predicate.isString(data) ? decodeBase64(data) : undefined
      if (bytes === undefined) {
        return fail(failure("Closed", "malformed_frame", "Cartesia sent audio that is not base64"))
      }
      if ((size += bytes.length) > maxSpeechBytes) return fail(tooMuchSpeech())
      const chunk = samples.push(bytes)
      if (chunk !== undefined && !Queue.offerUnsafe(out, { ...format, data: chunk.data })) fail(tooMuchSpeech())
    }

    const onMessage = (body: string) => {
      silentMs = 0
      waitingSince = clock.currentTimeMillisUnsafe()
      const frame = Option.getOrUndefined(decodeFrame(body))
      if (frame === undefined) return
      const ours = frame.context_id === contextId
      // An error that names no context is about the request or the connection.
      if (frame.type === "error" && (ours || !frame.context_id)) {
        generating = false
        const status = frame.status_code ?? undefined
        return fail(vendorError("Cartesia reported an error", { status, body }, connection.scrub))
      }
      if (!ours) return
      if (frame.type === "chunk") onAudio(frame.data)
      if (frame.type === "done" || (frame.type === "chunk" && frame.done)) {
        generating = false
        Queue.endUnsafe(out)
      }
    }

    yield* connection.listen({ onMessage, onClose: (close) => fail(connection.lost(close)) })
    yield* Effect.acquireRelease(
      Effect.sync(() => send(requestFor(contextId, text, settings))),
      () =>
        Effect.sync(() => {
          if (!generating) return
          send({ context_id: contextId, cancel: true })
          silentMs += clock.currentTimeMillisUnsafe() - waitingSince
          if (silentMs >= longestSilenceMs) connection.drop()
        })
    )
    return Stream.fromQueue(out)
  })

  return { speak: (text) => Stream.unwrap(speak(text)) }
}
