import type { SessionEvent } from "effect-duplex/protocol"
import { isAudible } from "./audible.ts"
import { makeCallerClock } from "./callerClock.ts"

/** When something was said. */
export interface Sounded {
  atMs: number
  endMs: number
}

/** Sound with no longer pause than this in it is one utterance. */
const pauseMs = 1200

/** Words that come later than this are not about that sound. */
const lateMs = 15_000

const maxMoved = 16

/** Finds the sound that goes with the caller's words, for a model that gives the words and does not say when they came. */
export const makeCallerSpeech = () => {
  /** The latest sound that no words have been found for. */
  let unclaimed: Sounded | undefined
  /** The latest that has words, and may still grow. */
  let claimed: Sounded | undefined
  /** The latest of both kinds, which a stall's backlog may yet move. */
  let recent: ReadonlyArray<Sounded> = []

  const remember = (sound: Sounded) => {
    recent = [...recent.slice(-maxMoved), sound]
    return sound
  }

  const clock = makeCallerClock((fromMs, byMs) => {
    for (const sound of recent) {
      if (sound.atMs >= fromMs) sound.atMs = Math.round(sound.atMs - byMs)
      if (sound.endMs > fromMs) sound.endMs = Math.round(sound.endMs - byMs)
    }
    // The stall may have cut an utterance in two.
    const before = recent.at(-2)
    if (unclaimed === undefined || before === undefined || unclaimed.atMs - before.endMs > pauseMs) return
    before.endMs = unclaimed.endMs
    unclaimed = before === claimed ? undefined : before
    recent = recent.slice(0, -1)
  })

  return {
    add(event: SessionEvent<"audio.input">) {
      if (event.syntheticSilence === true) return
      const place = clock(event)
      if (!isAudible(event.chunk)) return
      const atMs = place.atMs
      const endMs = Math.round(place.endMs)
      const current = unclaimed ?? claimed
      if (current !== undefined && atMs - current.endMs <= pauseMs) current.endMs = endMs
      else unclaimed = remember({ atMs, endMs })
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
      return (claimed = remember(own))
    }
  }
}
