/**
 * When the words of a transcript were said, as far as a log tells.
 */
import { Pcm } from "#audio/core"
import type { AudioRecord, TextRecord } from "./records.ts"

/** How long before a vendor tells of speech it may have begun. */
const leadMs = 1500

/** How long after the speech its transcript may come. */
const lagMs = 15_000

/** No utterance is taken to be longer. */
const longestMs = 120_000

export interface Period {
  readonly fromMs: number
  readonly untilMs: number
}

interface Speech {
  readonly streamId: string | undefined
  readonly fromMs: number
  untilMs: number
}

export class SpeechTimes {
  /** The caller's speech that the vendor has told of, and has not transcribed. */
  #open: Array<Speech> = []
  /** When the caller's last utterance was over, and when they last made a sound. */
  #overAtMs = 0
  #soundedAtMs = -1
  /** Whether the vendor tells of speech only with its words, or not at all. */
  #tellsLate = false
  /** When the agent's last transcript came, and when its latest streams began. */
  #agentAtMs = 0
  #streams: ReadonlyArray<{ readonly streamId: string; readonly atMs: number }> = []
  /** Speech that lost its connection before its transcript, and that the next connection hears again. */
  #carried: (Period & { readonly atMs: number }) | undefined

  get isCarrying(): boolean {
    return this.#carried !== undefined
  }

  addAudio({ chunk, sessionTimeMs: atMs, type }: AudioRecord): void {
    if (type === "audio.input") {
      return void (chunk.audible === false || (this.#soundedAtMs = atMs + Pcm.durationMs(chunk.byteLength, chunk)))
    }
    if (this.#streams[0]?.streamId === chunk.streamId) return
    this.#streams = [{ streamId: chunk.streamId, atMs }, ...this.#streams.slice(0, 3)]
  }

  add(record: TextRecord): void {
    const atMs = record.sessionTimeMs
    if (record.type === "session.started" || record.type === "provider.ready") {
      const { outputLifecycle, reportsSpeechLate } = record.capabilities
      this.#tellsLate = reportsSpeechLate === true || outputLifecycle === "continuous"
    } else if (record.type === "speech.started") {
      const fromMs = Math.max(this.#overAtMs, atMs - (this.#tellsLate ? longestMs : leadMs))
      this.#open = [...this.#stillOpen(atMs).slice(-7), { streamId: record.streamId, fromMs, untilMs: Infinity }]
    } else if (record.type === "speech.stopped") {
      const speech = this.#open.findLast(({ untilMs }) => untilMs === Infinity)
      if (speech === undefined) return
      speech.untilMs = atMs
      if (!this.#tellsLate) this.#overAtMs = atMs
    } else if (record.type === "speech.ignored") this.settle("user", record.streamId, atMs)
  }

  /** When an utterance was said whose words have come up to `atMs`. */
  of(role: "user" | "assistant", streamId: string | undefined, atMs: number): Period {
    if (role === "assistant") {
      const stream = this.#streams.find((each) => each.streamId === streamId)
      return { fromMs: stream?.atMs ?? Math.max(this.#agentAtMs, atMs - longestMs), untilMs: atMs }
    }
    const speech = this.#find(streamId)
    const fromMs = speech?.fromMs ?? Math.max(this.#overAtMs, atMs - longestMs)
    const untilMs = this.#tellsLate ? atMs : Math.min(speech?.untilMs ?? atMs, atMs)
    return { fromMs: Math.min(fromMs, this.#carried?.fromMs ?? fromMs), untilMs }
  }

  /** An utterance has had all its words. */
  settle(role: "user" | "assistant", streamId: string | undefined, atMs: number): void {
    if (role === "assistant") return void (this.#agentAtMs = atMs)
    const speech = this.#find(streamId)
    this.#open = this.#open.filter((each) => each !== speech)
    this.#carried = undefined
    if (speech === undefined || speech.untilMs === Infinity || this.#tellsLate) {
      // The caller may have gone on while these words were on their way.
      this.#overAtMs = Math.max(this.#overAtMs, atMs - (this.#tellsLate ? leadMs : 0))
    }
  }

  /** What the caller has said that has had no transcript. With `isWary`, that includes sound of which the vendor has not told. */
  untranscribed(atMs: number, isWary: boolean): Period | undefined {
    const isNew = this.#soundedAtMs > this.#overAtMs + (this.#tellsLate ? leadMs : 0)
    const hasSounded = (this.#tellsLate || isWary) && isNew && atMs - this.#soundedAtMs < lagMs
    const sinceMs = hasSounded ? Math.max(this.#overAtMs, this.#soundedAtMs - lagMs) : Infinity
    const fromMs = Math.min(
      sinceMs,
      this.#carried?.fromMs ?? Infinity,
      ...this.#stillOpen(atMs).map((speech) => speech.fromMs)
    )
    return fromMs === Infinity ? undefined : { fromMs, untilMs: atMs }
  }

  /** The connection was lost, so the next transcript is also that of this period. */
  carry(period: Period | undefined, atMs: number): void {
    this.#open = []
    this.#carried = period && { ...period, atMs }
  }

  /** Gives up on carried speech that has still had no transcript. */
  takeOverdue(atMs: number): Period | undefined {
    const carried = this.#carried
    if (carried === undefined || atMs - carried.atMs < 2 * lagMs) return undefined
    this.#carried = undefined
    return carried
  }

  #stillOpen(atMs: number): ReadonlyArray<Speech> {
    return this.#open.filter(({ fromMs, untilMs }) => atMs - untilMs < lagMs && atMs - fromMs < 2 * longestMs)
  }

  #find(streamId: string | undefined): Speech | undefined {
    const named = streamId === undefined ? undefined : this.#open.find((speech) => speech.streamId === streamId)
    return named ?? this.#open.find((speech) => speech.streamId === undefined || streamId === undefined)
  }
}
