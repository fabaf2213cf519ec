import { Deferred, Effect, Exit, Result, Stream } from "effect"
import type { TextToSpeech } from "effect-duplex"
import { G711, type Resampler } from "effect-duplex/audio"
import type { ClientSocket } from "effect-duplex/bridge"
import { Converter } from "#audio/converter"
import { phoneSampleRate } from "#bridge/markedPlayout"
import { messageOf } from "#common/text"
import { readFrame } from "./frames.ts"
import { makePlayer } from "./player.ts"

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
        const frame = typeof data === "string" ? Result.getOrUndefined(readFrame(data)) : undefined
        if (frame?.event !== "MEDIA_MARK_PROCESSED") return
        player.onMark(frame.correlation_id)
        if (frame.correlation_id === "end") Deferred.doneUnsafe(over, Exit.void)
      }
    })
    yield* Effect.addFinalizer(() => Effect.sync(() => socket.close(1000, "")))

    const converter = yield* Converter.make(resampler, phoneSampleRate)
    let marks = 0
    const play = (pcm: Uint8Array) => {
      const mulaw = G711.encode("mulaw", pcm)
      for (let at = 0; at < mulaw.length; at += pieceBytes) {
        player.play(mulaw.subarray(at, at + pieceBytes), "")
        player.mark(`${++marks}`)
      }
    }
    const speak = Stream.unwrap(Effect.map(voice.open({}), (speaker) => speaker.speak(summary))).pipe(
      Stream.timeout(voiceTimeoutMs),
      Stream.runForEach((clip) => Effect.sync(() => play(converter.push(clip)))),
      Effect.andThen(Effect.sync(() => player.mark("end"))),
      Effect.andThen(Effect.never)
    )
    yield* Effect.timeout(Effect.raceFirst(Deferred.await(over), speak), "3 minutes")
  },
  Effect.scoped,
  Effect.catch((error) =>
    Effect.annotateLogs(Effect.logWarning("A transfer's summary could not be spoken"), { cause: messageOf(error) })
  )
)
