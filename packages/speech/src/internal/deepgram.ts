/**
 * Recognises pieces of speech on one socket to Deepgram.
 *
 * Deepgram sees one long stream, and its results say only which seconds of it they cover. So a socket is kept for the
 * next piece only when Deepgram has finished with this one.
 */
import { Cause, Effect, Option, Queue, Schema, Stream } from "effect"
import type { Recognition, Recognizer } from "effect-duplex"
import type { ProviderError } from "effect-duplex/protocol"
import { Chunker, Pcm } from "#audio/core"
import { cutMarks, oneLine, shorten } from "#common/text"
import { maybe } from "#providers/wire"
import type { Connection } from "./connection.ts"
import { failure, vendorError } from "./failures.ts"

export const format = { sampleRate: 16_000, channels: 1 } as const

/** Deepgram closes a socket that has sent nothing for ten seconds. */
const keepAliveEvery = "4 seconds"
/** How long the answer to `Finalize` is waited for. Deepgram may send none when it holds little audio. */
const finalizeWait = "500 millis"
/** Allows for the rounding of the times in results. */
const toleranceSeconds = 0.01
const maxTextBytes = 16 * 1024
/** Each recognition replaces the one before, so a slow reader loses nothing when older ones are dropped. */
const maxUnread = 16

const Results = Schema.Struct({
  type: Schema.Literal("Results"),
  start: Schema.Finite,
  duration: Schema.Finite,
  is_final: maybe(Schema.Boolean),
  from_finalize: maybe(Schema.Boolean),
  channel: Schema.Struct({ alternatives: Schema.Array(Schema.Struct({ transcript: Schema.String })) })
})

const decodeFrame = Schema.decodeUnknownOption(
  Schema.fromJsonString(Schema.Union([Results, Schema.Struct({ type: Schema.Literals(["Metadata", "Error"]) })]))
)

export const makeRecognizer = Effect.fnUntraced(function* (connection: Connection) {
  const { socket } = connection
  if (socket.sendBinary === undefined) {
    return yield* failure(
      "Unsupported",
      "no_binary_frames",
      "Deepgram needs binary frames, and this RealtimeSocket has no sendBinary"
    )
  }
  const send = (type: "KeepAlive" | "Finalize" | "CloseStream") => socket.send(JSON.stringify({ type }))
  let sentSeconds = 0
  let phase: "sending" | "finalizing" | "closing" = "sending"

  yield* Effect.sync(() => phase !== "closing" && send("KeepAlive")).pipe(
    Effect.delay(keepAliveEvery),
    Effect.forever,
    Effect.forkScoped
  )

  const recognize = Effect.fnUntraced(function* (audio: Stream.Stream<Uint8Array>) {
    const out = yield* Queue.sliding<Recognition, ProviderError | Cause.Done>(maxUnread)
    const startSeconds = sentSeconds
    let finalSeconds = startSeconds
    let finalText = ""
    let text = ""
    let finished = false

    const finish = () => void (finished ||= Queue.endUnsafe(out))
    const fail = (error: ProviderError) => void Queue.failCauseUnsafe(out, Cause.fail(error))
    const allFinal = () => finalSeconds >= sentSeconds - toleranceSeconds

    const onResults = (results: typeof Results.Type) => {
      const end = results.start + results.duration
      // The last piece can be complete before the answer to its `Finalize` has come.
      if (end <= startSeconds + toleranceSeconds) return
      const words = shorten(
        oneLine(`${finalText} ${results.channel.alternatives[0]?.transcript ?? ""}`),
        maxTextBytes - cutMarks.end.length
      )
      if (words !== text) Queue.offerUnsafe(out, { text: (text = words) })
      if (results.is_final) [finalText, finalSeconds] = [words, end]
      if (phase !== "sending" && (results.from_finalize || allFinal())) finish()
    }

    phase = "sending"
    yield* Effect.addFinalizer(() => Effect.sync(() => (!finished || phase === "closing") && connection.drop()))
    yield* connection.listen({
      onMessage(body) {
        const frame = Option.getOrUndefined(decodeFrame(body))
        if (frame?.type === "Results") onResults(frame)
        else if (frame?.type === "Error") fail(vendorError("Deepgram reported an error", { body }, connection.scrub))
        else if (frame?.type === "Metadata" && phase === "closing") finish()
      },
      onClose: (close) => (phase === "closing" && close.code === 1000 ? finish() : fail(connection.lost(close)))
    })

    const samples = new Chunker("caller", format)
    const sendPiece = Effect.gen(function* () {
      yield* Stream.runForEach(audio, (bytes) =>
        Effect.sync(() => {
          // Only whole samples go, and never an empty frame, which would end the stream.
          const chunk = samples.push(bytes)
          if (chunk === undefined) return
          sentSeconds += Pcm.durationMs(chunk.data.length, format) / 1000
          socket.sendBinary?.(chunk.data)
        })
      )
      if (allFinal()) return finish()
      phase = "finalizing"
      send("Finalize")
      yield* Effect.sleep(finalizeWait)
      if (finished) return
      // Unlike `Finalize`, this is always answered, after any results that are still to come.
      phase = "closing"
      send("CloseStream")
    })
    yield* Effect.forkScoped(Effect.onError(sendPiece, (cause) => Queue.failCause(out, cause)))
    return Stream.fromQueue(out)
  })

  return { recognize: (audio) => Stream.unwrap(recognize(audio)) } satisfies Recognizer
})
