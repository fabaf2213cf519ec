import { Pcm } from "#audio/core"
import type { SessionEvent } from "effect-duplex/protocol"
import { isAudible } from "./audible.ts"
import { makeCallerClock } from "./callerClock.ts"

/** When something was said. */
export interface Sounded {
  readonly atMs: number
  endMs: number
}

/** Sound with no longer pause than this in it is one utterance. */
const pauseMs = 1200

/** Words that come later than this are not about that sound. */
const lateMs = 15_000

/** Finds the sound that goes with the caller's words, for a model that gives the words and does not say when they came. */
export const makeCallerSpeech = () => {
  const clock = makeCallerClock()
  /** The latest sound that no words have been found for. */
  let unclaimed: Sounded | undefined
  /** The latest that has words, and may still grow. */
  let claimed: Sounded | undefined

  return {
    add(event: SessionEvent<"audio.input">) {
      if (event.syntheticSilence === true) return
      const atMs = clock(event)
      if (!isAudible(event.chunk)) return
      const endMs = Math.round(atMs + Pcm.durationMs(event.chunk.byteLength, event.chunk))
      const current = unclaimed ?? claimed
      if (current !== undefined && atMs - current.endMs <= pauseMs) current.endMs = endMs
      else unclaimed = { atMs, endMs }
    },

    /** The sound of words that begin a new utterance now. Its end moves on while the caller speaks. */
    claim(text: string, nowMs: number): Sounded | undefined {
      const sound = unclaimed ?? claimed
      if (sound === undefined || nowMs - sound.endMs > (unclaimed ? lateMs : 0.5 * pauseMs)) return undefined
      // On a noisy line the sound never stops, so the words can only have come shortly before.
      const earliestMs = unclaimed ? Math.min(nowMs, sound.endMs) - 8000 - 120 * text.length : nowMs - pauseMs
      const own = { atMs: Math.round(Math.max(sound.atMs, earliestMs)), endMs: sound.endMs }
      if (unclaimed === undefined) sound.endMs = own.atMs
      unclaimed = undefined
      return (claimed = own)
    }
  }
}
