import { Pcm } from "effect-duplex/audio"
import { ByteQueue } from "#audio/byteQueue"

const frameMs = 20
/** Above the room noise of ordinary recordings, and below quiet speech. */
const speechLevel = 0.02
const onsetMs = 60

/** Finds speech by its energy. Time is the audio's own, so the result does not depend on how fast that is sent. */
export const makeVad = (listener: {
  readonly started: (atMs: number) => void
  readonly stopped: (atMs: number, speechMs: number) => void
}) => {
  const waiting = new ByteQueue()
  let atMs = 0
  let loudMs = 0
  let quietMs = 0
  let startedAtMs: number | undefined

  return (pcm: Uint8Array, sampleRate: number, silenceMs: number) => {
    const frameBytes = Pcm.byteLength(frameMs, { sampleRate, channels: 1 })
    waiting.push(pcm)
    while (waiting.size >= frameBytes) {
      const loud = Pcm.rms(waiting.take(frameBytes)) >= speechLevel
      atMs += frameMs
      loudMs = loud ? loudMs + frameMs : 0
      quietMs = loud ? 0 : quietMs + frameMs
      if (startedAtMs === undefined && loudMs >= onsetMs) {
        startedAtMs = atMs - loudMs
        listener.started(startedAtMs)
      } else if (startedAtMs !== undefined && !loud && quietMs >= silenceMs) {
        const speechMs = atMs - quietMs - startedAtMs
        startedAtMs = undefined
        listener.stopped(atMs, speechMs)
      }
    }
  }
}
