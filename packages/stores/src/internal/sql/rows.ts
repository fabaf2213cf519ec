/**
 * Records as rows of `duplex_events`.
 */
import type { LogFormat } from "effect-duplex/protocol"
import { splitChunk } from "#protocol/samples"

const noPcm = new Uint8Array()

/** PostgreSQL's text cannot hold a NUL or half a character. A record is JSON, which spells them out. */
export const plain = (text: string) => text.replaceAll("\0", "").toWellFormed()

/** A record that is ready to be written. */
export class Row {
  readonly sequence: number
  readonly type: string
  /** JSON, without the samples. */
  readonly record: string
  /** The samples in the form that they came in. Empty if the record has none. */
  readonly pcm: Uint8Array
  /** What the session's own row says once this is its last record. */
  readonly durationMs: number
  readonly endReason: string | null

  /** `samples` are those of an event that was kept apart from them. */
  constructor(event: LogFormat.StoredEvent, samples: Uint8Array = noPcm) {
    const isAudio = event.type === "audio.input" || event.type === "audio.output"
    const split = isAudio ? splitChunk(event.chunk) : undefined
    this.sequence = event.sequence
    this.type = plain(event.type)
    this.record = JSON.stringify(split?.samples ? { ...event, chunk: split.fields } : event)
    this.pcm = split?.samples ?? samples
    this.durationMs = event.sessionTimeMs
    this.endReason = event.type === "session.ended" ? plain(event.reason) : null
  }
}

export const bytesOf = ({ pcm, record }: Row) => record.length + pcm.length

/** The first items, up to the one that takes their size to `limit`. */
export const upTo = <A>(items: ReadonlyArray<A>, limit: number, sizeOf: (item: A) => number): ReadonlyArray<A> => {
  let size = 0
  const last = items.findIndex((item) => (size += sizeOf(item)) >= limit)
  return last < 0 ? items : items.slice(0, last + 1)
}
