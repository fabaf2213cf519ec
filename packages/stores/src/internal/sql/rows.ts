/**
 * Records as rows of `duplex_events`.
 */
import type { LogFormat } from "effect-duplex/protocol"
import { decodeBase64 } from "#common/base64"

/** An audio record without its samples. */
export type Frame = Extract<LogFormat.StoredEvent, { readonly chunk: unknown }>

/** One statement writes about this much, so that the backlog of a long outage goes in steps. */
const statementBytes = 4 * 1024 * 1024

const noPcm = new Uint8Array()

/** PostgreSQL's text cannot hold a NUL. A record is JSON, which spells it out. */
export const plain = (text: string) => text.replaceAll("\0", "")

const withoutSamples = (event: Frame) => ({ ...event, chunk: { ...event.chunk, data: undefined } }) as unknown as Frame

/**
 * A record that is ready to be written. It is a class because, after a slow start, V8 allocates an object literal's
 * instances in its old space, where a hundred rows a second for each call cause full garbage collections.
 */
export class Row {
  readonly sequence: number
  readonly type: string
  /** JSON, but for audio, which a pack may store more briefly. */
  readonly record: string | Frame
  /** Empty if the record has none. */
  readonly pcm: Uint8Array
  /** What the session's own row says once this is its last record. */
  readonly durationMs: number
  readonly endReason: string | null

  /** `samples` are those of an event that was stored apart from them. */
  constructor(event: LogFormat.StoredEvent, samples?: Uint8Array) {
    const isAudio = event.type === "audio.input" || event.type === "audio.output"
    const data = isAudio && event.chunk.data
    this.sequence = event.sequence
    this.type = isAudio ? event.type : plain(event.type)
    this.record = isAudio ? (data ? withoutSamples(event) : event) : JSON.stringify(event)
    this.pcm = samples ?? ((data && decodeBase64(data)) || noPcm)
    this.durationMs = event.sessionTimeMs
    this.endReason = event.type === "session.ended" ? plain(event.reason) : null
  }
}

export const textOf = (record: string | object) => (typeof record === "string" ? record : JSON.stringify(record))

/** About what an audio record is as JSON. */
const frameBytes = 320

export const bytesOf = ({ pcm, record }: Row) => (typeof record === "string" ? record.length : frameBytes) + pcm.length

export const sampleBytesOf = (rows: ReadonlyArray<Row>) => rows.reduce((sum, row) => sum + row.pcm.length, 0)

/** Puts the rows' samples one after another, and gives where they end. */
export const copySamples = (rows: ReadonlyArray<Row>, target: Uint8Array, from: number) =>
  rows.reduce((at, { pcm }) => (target.set(pcm, at), at + pcm.length), from)

/** As many of the first rows as go in one statement, and at least one. They are all packed, or none is. */
export const firstPart = (rows: ReadonlyArray<Row>, isPacked: (row: Row) => boolean): ReadonlyArray<Row> => {
  let bytes = 0
  const endsKind = (row: Row, next: Row | undefined) => next !== undefined && isPacked(next) !== isPacked(row)
  const last = rows.findIndex((row, at) => (bytes += bytesOf(row)) >= statementBytes || endsKind(row, rows[at + 1]))
  return last < 0 ? rows : rows.slice(0, last + 1)
}
