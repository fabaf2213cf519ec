/**
 * A record's audio as a reader finds it: in its row or in the bucket, and whole or not.
 */
import { Effect, Result } from "effect"
import { LogFormat, type SessionEvent } from "effect-duplex/protocol"
import { parseJson } from "#common/json"
import { fromStored, storedLength } from "#protocol/samples"
import { checksumOf } from "../checksum.ts"
import type { Bucket } from "./bucket/client.ts"

export interface EventRow {
  readonly sequence: number
  /** JSON, or what it was parsed to. */
  readonly record: string | object | null
  /** The length of the row's own piece, or -1 if it has lost it. */
  readonly size?: number | null
  readonly pcm?: Uint8Array | null
  /** Earlier releases stored none. */
  readonly checksum?: number | null
  readonly object?: string | null
  readonly object_from?: number | null
}

export const decodeRow = ({ record }: EventRow) =>
  LogFormat.decode(typeof record === "string" ? Result.getOrUndefined(parseJson(record)) : record)

export const isUnchanged = (pcm: Uint8Array, checksum: EventRow["checksum"]) =>
  checksum == null || checksum === checksumOf(pcm)

const withPiece = (event: SessionEvent, { checksum, pcm, size }: Omit<EventRow, "sequence" | "record">) => {
  if (!("chunk" in event)) return event
  const { chunk } = event
  if (pcm == null && (size == null || size === storedLength(chunk) || size === chunk.byteLength)) return event
  const data = pcm != null && isUnchanged(pcm, checksum) ? fromStored(chunk, pcm) : undefined
  const lost = size === -1 ? "missing" : "damaged"
  return { ...event, chunk: data === undefined ? { ...chunk, lost } : { ...chunk, data } } satisfies SessionEvent
}

/** The events of some rows, each with its samples or with why it has none. It asks for each object once. */
export const withAudio = Effect.fnUntraced(function* (
  events: ReadonlyArray<SessionEvent>,
  rows: ReadonlyArray<EventRow>,
  bucket: Bucket
) {
  const endOf = (event: SessionEvent, from: number) => from + ("chunk" in event ? storedLength(event.chunk) : 0)
  const ranges = new Map<string, { from: number; to: number; bytes?: Uint8Array | undefined }>()
  for (const [index, event] of events.entries()) {
    const { object, object_from: from } = rows[index] ?? {}
    if (object == null || from == null) continue
    ranges.set(object, { from: ranges.get(object)?.from ?? from, to: endOf(event, from) })
  }
  yield* Effect.forEach(
    ranges,
    ([object, range]) => Effect.map(bucket.range(object, range.from, range.to), (bytes) => (range.bytes = bytes)),
    { concurrency: 4, discard: true }
  )
  return events.map((event, index) => {
    const row = rows[index]
    const range = row?.object == null ? undefined : ranges.get(row.object)
    if (range?.bytes === undefined) return withPiece(event, range ? { size: -1 } : (row ?? {}))
    const from = (row?.object_from ?? 0) - range.from
    return withPiece(event, { ...row, pcm: range.bytes.subarray(from, endOf(event, from)) })
  })
})
