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
export class Playback {
  /** The utterances that the session has not been told of. */
  #coming: Array<Utterance> = []
  #playing: Array<Utterance> = []
  /** When the first utterance in `#playing` reached the front of that queue. */
  #frontAt = 0
  readonly #utterances = new Recent<string, Utterance>(128)
  readonly #started = new Recent<string, true>(128)
  readonly #out: Outbox

  constructor(out: Outbox) {
    this.#out = out
  }

  worded(responseId: string, streamId: string, characters: number, now: number) {
    const known = this.#utterances.get(streamId)
    if (known !== undefined) return void (known.characters += characters)
    const utterance = { streamId, responseId, characters }
    this.#utterances.set(streamId, utterance)
    this.#coming.push(utterance)
    if (this.#started.has(responseId)) this.#play(responseId, now)
  }

  /** A start before the first word is passed on with that word, which names the stream. */
  started(responseId: string, now: number) {
    this.#started.set(responseId, true)
    this.#play(responseId, now)
  }

  /** What a response has made will be played, even if that has not begun. */
  responseEnded(responseId: string, outcome: "spoken" | "cancelled" | "soundless", now: number) {
    if (outcome === "spoken") this.#play(responseId, now)
    if (outcome === "cancelled") this.#coming.filter((each) => each.responseId === responseId).forEach(this.#cut)
    this.#coming = []
  }

  stopped(responseId: string | undefined, now: number) {
    const last = this.#playing.findLastIndex((each) => responseId === undefined || each.responseId === responseId)
    this.#finish(last + 1, now)
  }

  cleared() {
    this.#playing.splice(0).forEach(this.#cut)
  }

  /** Ends what cannot still be playing, and gives when to look again. */
  advance(now: number): number {
    while (now >= this.#deadline()) this.#finish(1, now)
    return this.#deadline()
  }

  #deadline() {
    const [front] = this.#playing
    if (front === undefined) return Infinity
    return this.#frontAt + (this.#started.has(front.responseId) ? leastMs + front.characters * msPerCharacter : startMs)
  }

  #play(responseId: string, now: number) {
    if (this.#playing.length === 0) this.#frontAt = now
    for (const utterance of this.#coming.filter((each) => each.responseId === responseId)) {
      this.#playing.push(utterance)
      this.#out.emit({ type: "playout.vendor", streamId: utterance.streamId, playing: true })
    }
    this.#coming = this.#coming.filter((each) => each.responseId !== responseId)
  }

  #finish(count: number, now: number) {
    for (const { streamId } of this.#playing.splice(0, count)) {
      this.#frontAt = now
      this.#out.emit({ type: "playout.vendor", streamId, playing: false })
    }
  }

  readonly #cut = ({ streamId }: Utterance) => this.#out.emit({ type: "audio.interrupted", streamId })
}
