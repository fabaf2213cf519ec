/**
 * Input without gaps, for models whose clock is the audio that they are sent.
 */
import { Effect } from "effect"
import { ByteQueue } from "./byteQueue.ts"
import { metronome } from "./time.ts"
import * as Pcm from "../Pcm.ts"

const frameMs = 100

/** Silence that is inserted for late audio is recovered by shortening later pauses, up to this many frames. */
const maxDebtFrames = 300

/** A pause keeps this many frames, so that words do not run together. */
const keptPauseFrames = 2

/** A pause on a noisy line is audible, and still far below speech. */
const pauseLevel = 0.01

export const makePacer = (sampleRate: number) => {
  const frameBytes = Pcm.byteLength(frameMs, { sampleRate, channels: 1 })
  const queue = new ByteQueue()
  let flowing = false
  let hasFlowed = false
  let debtBytes = 0
  let pauseFrames = 0

  /** Audio that was held up arrives on top of the silence that stood in for it. Shorter pauses make up for that. */
  const nextFrame = () => {
    for (;;) {
      const frame = queue.take(frameBytes)
      pauseFrames = debtBytes >= frameBytes && Pcm.rms(frame) < pauseLevel ? pauseFrames + 1 : 0
      if (pauseFrames <= keptPauseFrames || queue.size < frameBytes) return frame
      debtBytes -= frameBytes
    }
  }

  return {
    /** Queues mono PCM. The pacer keeps a copy. */
    push: (pcm: Uint8Array) => queue.push(pcm),
    /** Bytes that are waiting for their turn. The owner bounds this. */
    backlog: () => queue.size,
    /** Takes those bytes back. */
    drain: () => queue.take(queue.size),
    /** Sends a 100 ms frame every 100 ms until interrupted. The last `silentBytes` of a frame were made up. */
    run: (send: (frame: Uint8Array, silentBytes: number) => void) =>
      metronome(
        frameMs,
        Effect.sync(() => {
          const waiting = queue.size
          // Audio that starts between two ticks waits for one more, so that the packets behind it fill its frame.
          const starting = !flowing && waiting > 0 && waiting < frameBytes
          flowing = starting || waiting >= frameBytes
          hasFlowed ||= flowing
          const silentBytes = starting ? frameBytes : Math.max(0, frameBytes - waiting)
          if (hasFlowed) debtBytes = Math.min(debtBytes + silentBytes, maxDebtFrames * frameBytes)
          send(starting ? new Uint8Array(frameBytes) : nextFrame(), silentBytes)
          return true
        })
      )
  }
}

export type Pacer = ReturnType<typeof makePacer>
