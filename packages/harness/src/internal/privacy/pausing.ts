/**
 * What a pause of the recording keeps out of the log.
 */
import { Effect, Stream } from "effect"
import { LogFormat, type SessionEvent, type StoreError } from "effect-duplex/protocol"
import { Recent } from "#common/recent"
import { hasWords, withoutWords } from "#redaction/wordless"
import { Pauses } from "../state/pauses.ts"
import { type AudioRecord, isAudio, silenced, type Stored, type TextRecord } from "./records.ts"

/** These hold none of the talk, and a resume or an erase needs them whole. */
const kept = /^(?:session\.|agent\.changed|phone\.(?:connected|settled))/

/** How long after a pause the words that were said in it may still come: as fragments, and as a transcript. */
const lateMs = { fragment: 3000, transcript: 15_000 }

const blanked = (record: TextRecord): TextRecord => {
  if (kept.test(record.type) || !hasWords(record)) return record
  const to = record.type === "phone.requested" ? record.to : undefined
  return { ...withoutWords(record), ...(to !== undefined && { to }), redacted: true }
}

/** Follows a log's records in order, some way behind the session. */
export class Pausing {
  readonly pauses = new Pauses()
  /** The utterances and tool calls that began while words were paused, and whose words may come after that. */
  #streams: Recent<string, true> | undefined
  /** When the caller last made a sound in such a pause, while that has had no transcript. */
  #soundedAtMs: number | undefined

  /** Whether the record's samples must be left out. */
  takesAudio(record: AudioRecord): boolean {
    if (this.pauses.ofWords && record.type === "audio.output") this.#note(record.chunk.streamId)
    else if (this.pauses.ofWords && record.chunk.audible !== false) this.#soundedAtMs = record.sessionTimeMs + 1000
    return this.pauses.ofAudio
  }

  /** The record as it may be stored. */
  text(record: TextRecord): TextRecord {
    this.pauses.add(record)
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

  #isLate(record: TextRecord, streamId: string | undefined): boolean {
    if (record.correlationId !== undefined && this.#streams?.has(record.correlationId)) return true
    const waitedMs = record.sessionTimeMs - (this.#soundedAtMs ?? -Infinity)
    // A vendor that tells of speech as it starts has named all that was said in the pause.
    if (record.type === "speech.started" && streamId !== undefined && waitedMs > 0 && this.#streams !== undefined) {
      this.#soundedAtMs = undefined
    }
    if (record.type !== "transcript" && record.type !== "transcript.delta" && record.type !== "transcript.fragment") {
      return false
    }
    if (record.type === "transcript" && record.role === "user") this.#soundedAtMs = undefined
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
  return JSON.stringify(blank) === JSON.stringify(record) ? [] : [blank]
}

/** The records up to `through` that still have audio or words, without them. */
export const discardsIn = (log: Stream.Stream<SessionEvent, StoreError>, through: number) =>
  Effect.map(Stream.runCollect(Stream.map(Stream.take(log, through), discarded)), (all) => all.flat())
