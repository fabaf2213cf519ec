/**
 * Fetches a log's rows in pages of a bounded size. PostgreSQL's driver refuses a row of over 16 MiB, so a large value
 * comes in slices.
 */
import { Array as Arr, Bytes, Effect } from "effect"
import * as Contract from "../contract.ts"
import type { Bucket } from "./dense/bucket.ts"
import { readPacks } from "./dense/packPages.ts"
import { isPostgres, type Sql } from "./dialect.ts"

const pageRows = 500

/** A page ends with the row that takes it past this. */
const pageBytes = 8 * 1024 * 1024
const sliceBytes = 4 * 1024 * 1024

export interface EventRow {
  readonly sequence: number
  /** JSON, or what it was parsed to. */
  readonly record: string | object
  readonly pcm?: Uint8Array | null
}

const joined = (slices: ReadonlyArray<{ readonly slice: Uint8Array }>) => Bytes.concat(slices.map(({ slice }) => slice))

const readLargeRow = Effect.fnUntraced(function* (sql: Sql, id: string, sequence: number, pcm: boolean) {
  // OFFSET keeps the value from being worked out again for each slice.
  const slices = (value: string) => sql<{
    slice: Uint8Array
  }>`SELECT substring(bytes FROM start FOR ${sliceBytes}) AS slice
    FROM (SELECT ${sql.literal(value)} AS bytes FROM duplex_events WHERE session_id = ${id} AND sequence = ${sequence} OFFSET 0) AS whole,
      generate_series(1, octet_length(bytes), ${sliceBytes}) AS start ORDER BY start`
  const audio = pcm ? yield* slices("pcm") : []
  const record = yield* slices("convert_to(record, 'UTF8')")
  if (record.length === 0) return yield* Contract.notFound(id)
  return { sequence, record: new TextDecoder().decode(joined(record)), pcm: audio.length === 0 ? null : joined(audio) }
})

const readRows = Effect.fnUntraced(function* (sql: Sql, id: string, after: number, pcm: boolean) {
  const next = sql`FROM duplex_events WHERE session_id = ${id} AND sequence > ${after} ORDER BY sequence LIMIT ${pageRows}`
  const audio = pcm ? sql`pcm` : sql`CAST(NULL AS BYTEA)`
  if (!isPostgres(sql)) {
    return yield* sql<EventRow>`SELECT sequence, record, ${audio} AS pcm ${next}`
  }
  const found = yield* sql<Omit<EventRow, "record"> & { record: string | null }>`
    SELECT sequence,
      CASE WHEN bytes <= ${sliceBytes} THEN record END AS record, CASE WHEN bytes <= ${sliceBytes} THEN pcm END AS pcm
    FROM (
      SELECT *, sum(bytes) OVER (ORDER BY sequence ROWS UNBOUNDED PRECEDING) AS total FROM (
        SELECT sequence, record, ${audio} AS pcm, octet_length(record) + COALESCE(octet_length(${audio}), 0) AS bytes ${next}
      ) AS sized
    ) AS summed WHERE total - bytes < ${pageBytes} ORDER BY sequence`
  const rows: Array<EventRow> = []
  for (const { pcm: samples = null, record, sequence } of found) {
    rows.push(record === null ? yield* readLargeRow(sql, id, sequence, pcm) : { sequence, record, pcm: samples })
  }
  return rows
})

/**
 * The records that follow `after`, in either layout, with their samples if there is a `bucket`. A record can move from a
 * row to a pack but never back, so rows are read first.
 */
export const readPage = Effect.fnUntraced(function* (sql: Sql, id: string, after: number, bucket: Bucket | undefined) {
  const untilGap = (rows: ReadonlyArray<EventRow>) => Arr.takeWhile(rows, (row, at) => row.sequence === after + 1 + at)
  const rows = yield* readRows(sql, id, after, bucket !== undefined)
  if (rows[0]?.sequence === after + 1) return untilGap(rows)
  const packed = yield* readPacks(sql, id, after, bucket)
  // What lies beyond a gap is given only so that the reader finds the gap.
  return [untilGap(packed), packed].find((some) => some.length > 0) ?? rows
})
