/**
 * Takes parts of the audio out of a log: of what is stored, and of what is still to come.
 */
import { Effect, Stream } from "effect"
import { Pcm } from "#audio/core"
import { LogFormat, type SessionEvent, type StoreError } from "effect-duplex/protocol"
import { type AudioRecord, isAudio, silenced, type Stored } from "./records.ts"

/** The audio of one side between two session times, or with a `streamId` all of that stream from then on. */
export interface Span {
  readonly side: AudioRecord["type"]
  readonly fromMs: number
  readonly untilMs: number
  readonly streamId?: string | undefined
  /** If it is not, its samples are kept in memory, and are stored after all if the span is called off. */
  readonly isSure: boolean
}

export type ReadLog = (afterSequence: number, pcm: boolean) => Stream.Stream<SessionEvent, StoreError>

const markEveryMs = 20_000

/** Past this, samples that might have been stored after all are given up. */
const maxKeptBytes = 16 * 1024 * 1024

/** Until when the audio so far plays. Audio that comes faster than it plays is heard later than its records say. */
const endOf = (
  { chunk, sessionTimeMs }: Pick<AudioRecord, "sessionTimeMs"> & { readonly chunk: Omit<AudioRecord["chunk"], "data"> },
  earlierEndMs: number
) => Math.max(sessionTimeMs, earlierEndMs) + Pcm.durationMs(chunk.byteLength, chunk)

const covers = (span: Span, record: AudioRecord, endMs: number) =>
  span.side === record.type &&
  (span.streamId === undefined
    ? record.sessionTimeMs <= span.untilMs && endMs > span.fromMs
    : span.streamId === record.chunk.streamId)

const isWithin = (span: Span, other: Span) =>
  span.side === other.side &&
  span.streamId === other.streamId &&
  span.fromMs >= other.fromMs &&
  span.untilMs <= other.untilMs

export class Silencer {
  #spans: ReadonlyArray<Span> = []
  /** Those whose stored audio has yet to be taken out. */
  #unapplied: ReadonlyArray<Span> = []
  /** When the caller's audio so far ends. */
  #endMs = 0
  /** Places to start reading from: a sequence, its time, and `#endMs` before it, one after another. */
  readonly #marks: Array<number> = [1, 0, 0]
  #kept: Array<{ readonly record: AudioRecord; readonly endMs: number }> = []

  /** Call it once for each audio record, in order. It gives when that ends. */
  pass(record: AudioRecord): number {
    if (record.type === "audio.output") return endOf(record, 0)
    if (record.sessionTimeMs - (this.#marks.at(-2) ?? 0) > markEveryMs) {
      this.#marks.push(record.sequence, record.sessionTimeMs, this.#endMs)
    }
    return (this.#endMs = endOf(record, this.#endMs))
  }

  get isActive(): boolean {
    return this.#spans.length > 0 || this.#kept.length > 0
  }

  /** Replaces the spans. One that was sure has done its work on what is stored. */
  set(spans: ReadonlyArray<Span>): void {
    const isApplied = (span: Span) => this.#spans.some((old) => isWithin(span, old) && !this.#unapplied.includes(old))
    this.#unapplied = [...this.#unapplied.filter(({ isSure }) => isSure), ...spans.filter((span) => !isApplied(span))]
    this.#spans = spans
    this.#kept = this.#kept.filter(
      ({ endMs, record }) => !spans.some((span) => span.isSure && covers(span, record, endMs))
    )
  }

  /** Whether a record's samples must be left out. */
  takes(record: AudioRecord, endMs: number, spans = this.#spans): boolean {
    const covering = spans.filter((span) => covers(span, record, endMs))
    if (covering.length === 0 || record.chunk.lost !== undefined) return false
    const isSure = [...this.#spans, ...covering].some((span) => span.isSure && covers(span, record, endMs))
    const keptBytes = this.#kept.reduce((sum, kept) => sum + kept.record.chunk.byteLength, 0)
    const isKept = this.#kept.some((kept) => kept.record.sequence === record.sequence)
    if (!isSure && !isKept && keptBytes < maxKeptBytes) this.#kept.push({ record, endMs })
    return true
  }

  /** The stored records that have to change. Call `applied` once they have. */
  amendments(read: ReadLog): Effect.Effect<ReadonlyArray<Stored>, StoreError> {
    const spans = this.#unapplied
    const restored = this.#kept.filter((kept) => !this.#isCovered(kept)).map(({ record }) => record)
    if (spans.length === 0) return Effect.succeed(restored)
    const fromMs = Math.min(...spans.map((span) => span.fromMs))
    let at = this.#marks.length - 3
    while (at > 0 && Math.max(...this.#marks.slice(at + 1, at + 3)) + 1000 > fromMs) at -= 3
    const sequence = this.#marks[at] ?? 1
    let endMs = this.#marks[at + 2] ?? 0
    const records = Stream.map(
      read(
        sequence - 1,
        spans.some(({ isSure }) => !isSure)
      ),
      LogFormat.encode
    )
    const taken = Stream.filter(records, (record): record is AudioRecord => {
      if (!isAudio(record)) return false
      return this.takes(
        record,
        record.type === "audio.input" ? (endMs = endOf(record, endMs)) : endOf(record, 0),
        spans
      )
    })
    return Effect.map(Stream.runCollect(Stream.map(taken, (record) => silenced(record, "redacted"))), (all) => [
      ...restored,
      ...all
    ])
  }

  applied(): void {
    this.#unapplied = []
    this.#kept = this.#kept.filter((kept) => this.#isCovered(kept))
  }

  #isCovered({ endMs, record }: { readonly record: AudioRecord; readonly endMs: number }): boolean {
    return this.#spans.some((span) => covers(span, record, endMs))
  }
}
