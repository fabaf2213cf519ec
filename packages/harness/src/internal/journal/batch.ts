import type { Deferred } from "effect"
import type { EventType, JournalError } from "effect-duplex/protocol"
import { runsIn } from "#redaction/cards/numbers"
import { type Entry, Stretch } from "./stretch.ts"

/** The records of ordinary talk. Like its audio, they need no write of their own unless someone is waiting to read them. */
const talk: ReadonlySet<string> = new Set<EventType>([
  "speech.started",
  "speech.stopped",
  "transcript",
  "transcript.delta",
  "transcript.fragment",
  "response.state",
  "response.working",
  "usage",
  // What matters of a tool call is its start and its outcome, and each of those is flushed.
  "tool.requested",
  "tool.delivered",
  "context.delivery"
])

/** Its sound is stored already, and has to be silenced at once if it is a card's. */
const mayBeOfCard = (entry: Entry) =>
  entry.type === "transcript" && entry.role === "user" && runsIn(entry.text).some(({ digits }) => digits.length > 1)

/** Whether an entry can wait for the next write, given how many read the log, and how many its audio. */
export const mayWait = (entry: Entry, readers: { readonly all: number; readonly ofAudio: number }): boolean =>
  entry instanceof Stretch ||
  (entry.type === "playout.progress"
    ? readers.ofAudio === 0
    : readers.all === 0 && talk.has(entry.type) && !mayBeOfCard(entry))

/** Work for the store. */
export class Batch {
  readonly entries: Array<Entry> = Array.of()
  audioBytes = 0
  textBytes = 0
  flushed: Deferred.Deferred<void, JournalError> | undefined = undefined
  /** When the oldest of it was asked for. */
  readonly sinceMs: number
  #waitedMs = 0
  #countedToMs: number

  constructor(sinceMs: number) {
    this.sinceMs = this.#countedToMs = sinceMs
  }

  /**
   * How long the batch has waited. This is called at least every `stepMs`, so a longer gap means that this process was
   * paused, and the excess is not counted.
   */
  waitedMs(nowMs: number, stepMs: number): number {
    this.#waitedMs += Math.min(nowMs - this.#countedToMs, stepMs)
    this.#countedToMs = nowMs
    return this.#waitedMs
  }
}
