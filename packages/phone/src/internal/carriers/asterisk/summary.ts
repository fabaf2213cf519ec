import { Deferred, Effect, Exit, Option, Stream } from "effect"
import type { TextToSpeech } from "effect-duplex"
import { G711, Pcm, type Resampler, type ResamplerStream } from "effect-duplex/audio"
import type { ClientSocket } from "effect-duplex/bridge"
import { makePlayer } from "./player.ts"
import { readFrame, variablesOf } from "./stream.ts"

type Listener = Parameters<ClientSocket["listen"]>[0]

/**
 * Asterisk opens a socket for a call, or for a transfer's summary, and only the first frame says which. The URL cannot:
 * a query that one channel is dialled with stays on the connection's settings for all later ones. This waits for that
 * frame. The socket that it gives still has it, and any that came after it.
 */
export const peek = Effect.fnUntraced(function* (socket: ClientSocket) {
  const first = Deferred.makeUnsafe<string | Uint8Array>()
  const early: Array<(listener: Listener) => void> = []
  let inner: Listener | undefined
  const pass = (deliver: (listener: Listener) => void, frame: string | Uint8Array) => {
    if (inner !== undefined) return deliver(inner)
    // The listener comes within a moment, so this is only a bound.
    if (early.length < 1000) early.push(deliver)
    Deferred.doneUnsafe(first, Exit.succeed(frame))
  }
  socket.listen({
    onMessage: (data) => (inner ? inner.onMessage(data) : pass((listener) => listener.onMessage(data), data)),
    onClose: (reason) => pass((listener) => listener.onClose(reason), "")
  })
  const data = yield* Effect.timeoutOption(Deferred.await(first), "5 seconds")
  const frame = Option.isSome(data) ? readFrame(data.value, () => {}) : undefined
  const listen = (listener: Listener) => {
    inner = listener
    for (const deliver of early.splice(0)) deliver(listener)
  }
  const reference = frame?.event === "MEDIA_START" ? variablesOf(frame).get("DUPLEX_SUMMARY") : undefined
  return { reference, socket: { ...socket, listen } }
})

const voiceTimeoutMs = 8000
const pieceBytes = 4000

/** Speaks a transfer's summary on a socket of its own, to the person who has answered. If that fails, they get the caller. */
export const speakSummary = Effect.fnUntraced(
  function* (socket: ClientSocket, summary: string, voice: TextToSpeech["Service"], resampler: Resampler["Service"]) {
    const over = Deferred.makeUnsafe<void>()
    const player = makePlayer(socket.send)
    socket.listen({
      onClose: () => Deferred.doneUnsafe(over, Exit.void),
      onMessage(data) {
        const frame = readFrame(data, () => {})
        if (frame?.event !== "MEDIA_MARK_PROCESSED") return
        player.onMark(frame.correlation_id)
        if (frame.correlation_id === "end") Deferred.doneUnsafe(over, Exit.void)
      }
    })
    let resampling: ResamplerStream | undefined
    yield* Effect.addFinalizer(() => Effect.sync(() => (resampling?.close(), socket.close(1000, ""))))

    let marks = 0
    const play = ({ channels, data, sampleRate }: Pcm.Clip) => {
      resampling ??= resampler.open(sampleRate, 8000)
      const mulaw = G711.encode("mulaw", resampling.push(Pcm.toMono(data, channels)))
      for (let at = 0; at < mulaw.length; at += pieceBytes) {
        player.play(mulaw.subarray(at, at + pieceBytes), "")
        player.mark(`${++marks}`)
      }
    }
    const speak = Stream.unwrap(Effect.map(voice.open({}), (speaker) => speaker.speak(summary))).pipe(
      Stream.timeout(voiceTimeoutMs),
      Stream.runForEach((clip) => Effect.sync(() => play(clip))),
      Effect.andThen(Effect.sync(() => player.mark("end"))),
      Effect.andThen(Effect.never)
    )
    yield* Effect.timeout(Effect.raceFirst(Deferred.await(over), speak), "3 minutes")
  },
  Effect.scoped,
  Effect.catch((error) =>
    Effect.annotateLogs(Effect.logWarning("A transfer's summary could not be spoken"), { cause: error.message })
  )
)
