import { Recent } from "#common/recent"
import type { Outbox } from "../wire.ts"

interface Utterance {
  readonly streamId: string
  readonly responseId: string
  characters: number
}

/** An utterance that is next to play is taken to be over, if the vendor has not told of its start by then. */
const startMs = 2000

/** The longest that one can play, in case its end is never told. Words count as they come, and again whole. */
const leastMs = 10_000
const msPerCharacter = 200

/**
 * What the vendor plays to the caller itself. It tells of whole responses, and may tell of a start after the response
 * has ended, or only once for responses that it plays without a gap.
 */
export const makePlayback = (out: Outbox) => {
  /** The utterances that the session has not been told of. */
  let coming: Array<Utterance> = []
  const playing: Array<Utterance> = []
  /** When the first utterance in `playing` reached the front of that queue. */
  let frontAt = 0
  const utterances = new Recent<string, Utterance>(128)
  const started = new Recent<string, true>(128)

  const cut = ({ streamId }: Utterance) => out.emit({ type: "audio.interrupted", streamId })

  const deadline = () => {
    const [front] = playing
    if (front === undefined) return Infinity
    return frontAt + (started.has(front.responseId) ? leastMs + front.characters * msPerCharacter : startMs)
  }

  const play = (responseId: string, now: number) => {
    if (playing.length === 0) frontAt = now
    for (const utterance of coming.filter((each) => each.responseId === responseId)) {
      playing.push(utterance)
      out.emit({ type: "playout.vendor", streamId: utterance.streamId, playing: true })
    }
    coming = coming.filter((each) => each.responseId !== responseId)
  }

  const finish = (count: number, now: number) => {
    for (const { streamId } of playing.splice(0, count)) {
      frontAt = now
      out.emit({ type: "playout.vendor", streamId, playing: false })
    }
  }

  return {
    worded(responseId: string, streamId: string, characters: number, now: number) {
      const known = utterances.get(streamId)
      if (known !== undefined) return void (known.characters += characters)
      const utterance = { streamId, responseId, characters }
      utterances.set(streamId, utterance)
      coming.push(utterance)
      if (started.has(responseId)) play(responseId, now)
    },

    /** A start before the first word is passed on with that word, which names the stream. */
    started(responseId: string, now: number) {
      started.set(responseId, true)
      play(responseId, now)
    },

    /** What a response has made will be played, even if that has not begun. */
    responseEnded(responseId: string, outcome: "spoken" | "cancelled" | "soundless", now: number) {
      if (outcome === "spoken") play(responseId, now)
      if (outcome === "cancelled") coming.filter((each) => each.responseId === responseId).forEach(cut)
      coming = []
    },

    stopped: (responseId: string | undefined, now: number) =>
      finish(playing.findLastIndex((each) => responseId === undefined || each.responseId === responseId) + 1, now),

    cleared: () => playing.splice(0).forEach(cut),

    /** Ends what cannot still be playing, and gives when to look again. */
    advance(now: number): number {
      while (now >= deadline()) finish(1, now)
      return deadline()
    }
  }
}
