/**
 * Records as rows of `duplex_events`, and the latest of them, which a writer keeps in case the database loses them.
 */
import type { LogFormat } from "effect-duplex/protocol"
import { decodeBase64 } from "#common/base64"

/** An audio record without its samples. */
export type Frame = Extract<LogFormat.StoredEvent, { readonly chunk: unknown }>

export interface Row {
  readonly sequence: number
  readonly type: string
  /** JSON, but for audio, which a pack may store more briefly. */
  readonly record: string | Frame
  /** Empty if the record has none. */
  readonly pcm: Uint8Array
  /** What the session's own row says once this is its last record. */
  readonly durationMs: number
  readonly endReason: string | null
}

/** One statement writes about this much, so that the backlog of a long outage goes in steps. */
const statementBytes = 4 * 1024 * 1024

/** About 15 seconds of a call in which both sides send audio at 24 kHz. */
const tailBytes = 2 * 1024 * 1024

const noPcm = new Uint8Array()

/** PostgreSQL's text cannot hold a NUL. A record is JSON, which spells it out. */
export const plain = (text: string) => text.replaceAll("\0", "")

const withoutSamples = (event: Frame) => ({ ...event, chunk: { ...event.chunk, data: undefined } }) as unknown as Frame

export const rowOf = (event: LogFormat.StoredEvent): Row => {
  const isAudio = event.type === "audio.input" || event.type === "audio.output"
  const data = isAudio && event.chunk.data
  return {
    sequence: event.sequence,
    type: plain(event.type),
    record: isAudio ? (data ? withoutSamples(event) : event) : JSON.stringify(event),
    pcm: (data && decodeBase64(data)) || noPcm,
    durationMs: event.sessionTimeMs,
    endReason: event.type === "session.ended" ? plain(event.reason) : null
  }
}

export const textOf = (record: string | object) => (typeof record === "string" ? record : JSON.stringify(record))

/** About what an audio record is as JSON. */
const frameBytes = 320

export const bytesOf = ({ pcm, record }: Row) => (typeof record === "string" ? record.length : frameBytes) + pcm.length

/** As many of the first rows as go in one statement, and at least one. They are all packed, or none is. */
export const firstPart = (rows: ReadonlyArray<Row>, isPacked: (row: Row) => boolean): ReadonlyArray<Row> => {
  let bytes = 0
  const endsKind = (row: Row, next: Row | undefined) => next !== undefined && isPacked(next) !== isPacked(row)
  const last = rows.findIndex((row, at) => (bytes += bytesOf(row)) >= statementBytes || endsKind(row, rows[at + 1]))
  return last < 0 ? rows : rows.slice(0, last + 1)
}

/** The latest rows that the database has confirmed. */
export class Tail {
  readonly #batches: Array<{ readonly rows: ReadonlyArray<Row>; readonly bytes: number }> = []
  #bytes = 0

  add(rows: ReadonlyArray<Row>): void {
    const bytes = rows.reduce((sum, row) => sum + bytesOf(row), 0)
    this.#batches.push({ rows, bytes })
    this.#bytes += bytes
    while (this.#bytes - (this.#batches[0]?.bytes ?? 0) >= tailBytes) this.#bytes -= this.#batches.shift()?.bytes ?? 0
  }

  /** The rows that follow `sequence`, or none if the first of them is no longer kept. */
  after(sequence: number): ReadonlyArray<Row> {
    const rows = this.#batches.flatMap((batch) => batch.rows).filter((row) => row.sequence > sequence)
    return rows[0]?.sequence === sequence + 1 ? rows : []
  }
}
