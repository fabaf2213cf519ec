import type { SessionEvent } from "effect-duplex/protocol"
import { Recent } from "#common/recent"
import { releasedBy } from "#common/released"
import type { Message } from "../Messages.ts"
import { endsSentence, makePassages, type Passage } from "./fragments.ts"

const betweenWordsMs = 400

/** A model with no turns that stops in mid-sentence within this time of being talked over was cut off. */
const yieldsWithinMs = 2500

/** The passages of a model that has no turns: their order among a conversation's entries, and where they were cut off. */
export class PlacedPassages {
  readonly #passages = makePassages()
  /** The passages of this connection, whose times are on one clock. */
  readonly #timed = new Set<object>()
  /** How far each passage that was cut off had got. */
  readonly #cuts = new Map<Passage, Pick<Passage, "text" | "endMs">>()
  /** The passages of the latest redacted fragments, by sequence. A later record may release more of their text. */
  readonly #redacted = new Recent<number, Passage>(1024)
  /** The caller's latest passage that began while each of the agent's was being spoken. */
  readonly #talkedOver = new Map<Passage, Passage>()

  /** Gives the fragment's passage if that is new, and so has been put among `entries`. */
  add(event: SessionEvent<"transcript.fragment">, entries: Array<object>): Passage | undefined {
    const passage = this.#passages.add(event, event.sessionTimeMs)
    if (event.redacted === true) this.#redacted.set(event.sequence, passage)
    if (this.#timed.has(passage)) return undefined
    const isTimed = (entry: object): entry is Passage => this.#timed.has(entry)
    const isAgentsBefore = (entry: object): entry is Passage =>
      isTimed(entry) && entry.role === "assistant" && entry.startMs < passage.startMs
    const agents = passage.role === "user" ? entries.findLast(isAgentsBefore) : undefined
    if (agents !== undefined && passage.startMs <= agents.endMs + betweenWordsMs) this.#talkedOver.set(agents, passage)
    const beganLater = (entry: object) => isTimed(entry) && entry.startMs > passage.startMs
    entries.splice(entries.findLastIndex((entry) => !beganLater(entry)) + 1, 0, passage)
    this.#timed.add(passage)
    return passage
  }

  release(record: object): void {
    for (const { sequence, text } of releasedBy(record)) {
      const passage = this.#redacted.get(sequence)
      if (passage !== undefined) passage.text += text
    }
  }

  /** Cuts the agent's passage off, unless it had been heard to its end, and only the silence after it was cut. */
  cut(nowMs: number, speechEndsAtMs: number): void {
    const passage = this.#passages.open("assistant", nowMs)
    if (passage === undefined || this.#cuts.has(passage) || nowMs - speechEndsAtMs > betweenWordsMs) return
    this.#cuts.set(passage, { text: passage.text, endMs: passage.endMs })
  }

  /** The next connection's clock starts afresh. */
  close(): void {
    this.#timed.clear()
    this.#passages.close()
  }

  forget(passage: Passage): void {
    for (const known of [this.#timed, this.#cuts, this.#talkedOver]) known.delete(passage)
  }

  /** The caller's passages that the agent gave way to, each with how much of the agent's was heard. */
  talkOvers(nowMs: number): ReadonlyArray<{ readonly caller: Passage; readonly heardMs: number }> {
    return [...this.#talkedOver.keys()].flatMap((passage) => {
      const caller = this.#talkerOver(passage, nowMs)
      return caller ? { caller, heardMs: passage.endMs - passage.startMs } : []
    })
  }

  messageOf(passage: Passage, atMs: number, nowMs: number): Message {
    const { endMs, role, startMs } = passage
    const message = { atMs, text: passage.text.trim(), final: this.#passages.open(role, nowMs) !== passage }
    const cut = this.#cuts.get(passage) ?? (this.#talkerOver(passage, nowMs) && passage)
    if (cut === undefined) return { role, ...message }
    const interrupted = { heardMs: cut.endMs - startMs, generatedMs: endMs - startMs, heardText: cut.text.trim() }
    return { role: "assistant", ...message, interrupted }
  }

  #talkerOver(passage: Passage, nowMs: number): Passage | undefined {
    const caller = this.#talkedOver.get(passage)
    const hasStopped = caller !== undefined && this.#passages.open("assistant", nowMs) !== passage
    const gaveWay = hasStopped && passage.endMs - caller.startMs <= yieldsWithinMs && !endsSentence(passage.text)
    return gaveWay && !this.#cuts.has(passage) ? caller : undefined
  }
}
