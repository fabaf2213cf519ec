import { Effect, Latch } from "effect"
import type { Session } from "effect-duplex"
import { Pcm } from "effect-duplex/audio"
import type { AudioFormat } from "effect-duplex/protocol"
import { ByteQueue } from "#audio/byteQueue"
import { metronome } from "#audio/time"

const frameMs = 20

/** How much audio is read ahead, so that a slow read leaves no hole in speech. */
const leadMs = 1000

/** A microphone that plays what it is given, and silence otherwise. */
export const makeMicrophone = (
  session: Pick<Session.Session, "flush"> & {
    readonly sendAudio: (audio: Session.AudioInput) => ReturnType<Session.Session["sendAudio"]>
  },
  format: AudioFormat,
  pace: "realtime" | "instant",
  streamId?: string
) => {
  const waiting = new ByteQueue()
  const ticked = Latch.makeUnsafe()
  const secondBytes = Pcm.byteLength(1000, format)
  const send = (data: Uint8Array) =>
    session.sendAudio({ streamId, sampleRate: format.sampleRate, channels: format.channels, data })
  let sentMs = 0
  let rushing = false

  // Sizes come from the running total, since 20 ms is not a whole number of samples at every rate.
  const nextFrame = () =>
    waiting.take(Pcm.byteLength((sentMs += frameMs), format) - Pcm.byteLength(sentMs - frameMs, format))

  const tick = Effect.suspend(() => (rushing ? Effect.void : send(nextFrame())))

  /** Returns when no more than `bytes` are left to play. */
  const playDownTo = Effect.fnUntraced(function* (bytes: number) {
    while (waiting.size > bytes) {
      // Waiting for the log keeps a long file from piling up in front of it.
      yield* rushing
        ? Effect.andThen(send(waiting.take(Math.min(waiting.size, secondBytes))), session.flush)
        : ticked.await
    }
  })

  return {
    run: metronome(frameMs, tick.pipe(Effect.andThen(ticked.release), Effect.as(true))),

    /** Adds audio to what is being said, and returns when there is room for more. */
    queue: (pcm: Uint8Array) =>
      Effect.suspend(() => {
        waiting.push(pcm)
        // Silence stops meanwhile, or it would land between the pieces.
        rushing = pace === "instant"
        return playDownTo(Pcm.byteLength(leadMs, format))
      }),

    drain: Effect.map(playDownTo(0), () => void (rushing = false))
  }
}
