/**
 * What a pause of the recording keeps out of the log.
 */
import { Effect, Stream } from "effect"
import { LogFormat, type SessionEvent, type StoreError } from "effect-duplex/protocol"
import { Pcm } from "#audio/core"
import { Recent } from "#common/recent"
import { hasWords, withoutWords } from "#redaction/wordless"
import { Pauses } from "../state/pauses.ts"
import { type AudioRecord, isAudio, silenced, type Stored, type TextRecord } from "./records.ts"

/** These hold none of the talk, and a resume or an erase needs them whole. */
const kept = /^(?:session\.(?!ended)|agent\.changed|phone\.(?:connected|settled))/

/** How long after a pause the words that were said in it may still come: as fragments, and as a transcript. */
const lateMs = { fragment: 3000, transcript: 15_000 }

/** A vendor that tells of speech as it starts has done so by this long after the sound's end. */
const toldWithinMs = 500

const endOf = (record: Extract<AudioRecord, { readonly type: "audio.input" }>) =>
  record.sessionTimeMs + Math.max(record.spanMs ?? 0, Pcm.durationMs(record.chunk.byteLength, record.chunk))

/** The record without its words, or itself if it has none. */
const blanked = (record: TextRecord): TextRecord => {
  if (kept.test(record.type) || !hasWords(record)) return record
  const to = record.type === "phone.requested" ? record.to : undefined
  const blank = { ...withoutWords(record), ...(to !== undefined && { to }) }
  return JSON.stringify(blank) === JSON.stringify(record) ? record : { ...blank, redacted: true }
}

/** Follows a log's records in order, some way behind the session. */
export class Pausing {
  readonly pauses = new Pauses()
  /** The utterances and tool calls that began while words were paused, and whose words may come after that. */
  #streams: Recent<string, true> | undefined
  /** When the caller's last sound in such a pause ended, while that has had no transcript. */
  #soundedAtMs: number | undefined
  /** When their last sound outside a pause ended. */
  #heardAtMs = -Infinity
  /** When the vendor last told that speech had stopped, while that has had no transcript. */
  #stoppedAtMs: number | undefined
  /** Whether the vendor tells of speech only with its words, or not at all. */
  #tellsLate = false

  /** Whether the record's samples must be left out. */
  takesAudio(record: AudioRecord): boolean {
    if (record.type === "audio.output") {
      if (this.pauses.ofWords) this.#note(record.chunk.streamId)
    } else if (record.chunk.audible !== false) {
      if (this.pauses.ofWords) this.#soundedAtMs = endOf(record)
      else if (this.#soundedAtMs !== undefined) this.#heardAtMs = endOf(record)
    }
    return this.pauses.ofAudio
  }

  /** The record as it may be stored. */
  text(record: TextRecord): TextRecord {
    this.pauses.add(record)
    if (record.type === "session.started" || record.type === "provider.ready") {
      const { outputLifecycle, reportsSpeechLate } = record.capabilities
      this.#tellsLate = reportsSpeechLate === true || outputLifecycle === "continuous"
    }
    if (!this.pauses.ofWords && this.#streams === undefined && this.#soundedAtMs === undefined) return record
    const streamId = "streamId" in record ? record.streamId : undefined
    const isLate = this.#isLate(record, streamId)
    if (!this.pauses.ofWords) return isLate ? blanked(record) : record
    if (record.type.startsWith("speech.") && streamId !== undefined) this.#note(streamId)
    if (record.type === "tool.requested") this.#note(record.call.callId)
    return blanked(record)
  }

  #note(streamId: string): void {
    ;(this.#streams ??= new Recent(256)).set(streamId, true)
  }

  /** Speech that is told of after a pause is new only if the caller has made a sound that is clear of the pause's. */
  #started(streamId: string, atMs: number): void {
    const soundedAtMs = this.#soundedAtMs
    if (soundedAtMs === undefined || this.pauses.ofWords || atMs - soundedAtMs >= lateMs.transcript) return
    const isNew = !this.#tellsLate && Math.min(this.#heardAtMs, atMs) - soundedAtMs >= toldWithinMs
    if (isNew) this.#soundedAtMs = undefined
    else this.#note(streamId)
  }

  /** A transcript accounts for the sound up to where its speech stopped. */
  #transcribed(): void {
    if ((this.#soundedAtMs ?? 0) <= (this.#stoppedAtMs ?? Infinity)) this.#soundedAtMs = undefined
    this.#stoppedAtMs = undefined
  }

  #isLate(record: TextRecord, streamId: string | undefined): boolean {
    if (record.correlationId !== undefined && this.#streams?.has(record.correlationId)) return true
    const waitedMs = record.sessionTimeMs - (this.#soundedAtMs ?? -Infinity)
    if (record.type === "speech.started" && streamId !== undefined) this.#started(streamId, record.sessionTimeMs)
    if (record.type === "speech.stopped") this.#stoppedAtMs = record.sessionTimeMs
    if (record.type !== "transcript" && record.type !== "transcript.delta" && record.type !== "transcript.fragment") {
      return false
    }
    if (record.type === "transcript" && record.role === "user") this.#transcribed()
    if (streamId !== undefined && this.#streams?.has(streamId)) return true
    return (
      record.role === "user" && waitedMs < lateMs[record.type === "transcript.fragment" ? "fragment" : "transcript"]
    )
  }
}

const discarded = (event: SessionEvent): ReadonlyArray<Stored> => {
  const record = LogFormat.encode(event)
  if (isAudio(record)) return record.chunk.lost === "paused" ? [] : [silenced(record, "paused")]
  const blank = blanked(record)
  return blank === record ? [] : [blank]
}

/** The records up to `through` that still have audio or words, without them. */
export const discardsIn = (log: Stream.Stream<SessionEvent, StoreError>, through: number) =>
  Effect.map(Stream.runCollect(Stream.map(Stream.take(log, through), discarded)), (all) => all.flat())
