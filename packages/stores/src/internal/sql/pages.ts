/**
 * Fetches a log's rows in pages of a bounded size. PostgreSQL's driver refuses a row of over 16 MiB, so a large value
 * comes in slices.
 */
import { Array as Arr, Effect } from "effect"
import type { SqlClient } from "effect/sql"
import * as Contract from "../contract.ts"
import type { Bucket } from "./dense/bucket.ts"
import { readPacks } from "./dense/packPages.ts"
import { hasPacks } from "./dense/schema.ts"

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

const joined = (slices: ReadonlyArray<{ readonly slice: Uint8Array }>) => {
  const whole = new Uint8Array(slices.reduce((sum, { slice }) => sum + slice.length, 0))
  slices.forEach(({ slice }, index) => whole.set(slice, index * sliceBytes))
  return whole
}

const readLargeRow = Effect.fnUntraced(function* (
  sql: SqlClient.SqlClient,
  id: string,
  sequence: number,
  pcm: boolean
) {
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

const readRows = Effect.fnUntraced(function* (sql: SqlClient.SqlClient, id: string, after: number, pcm: boolean) {
  const next = sql`FROM duplex_events WHERE session_id = ${id} AND sequence > ${after} ORDER BY sequence LIMIT ${pageRows}`
  const audio = pcm ? sql`pcm` : sql`CAST(NULL AS BYTEA)`
  if (sql.onDialectOrElse({ pg: () => false, orElse: () => true })) {
    const rows = yield* sql<EventRow>`SELECT sequence, record, ${audio} AS pcm ${next}`
    return { rows, isFull: rows.length === pageRows }
  }
  const found = yield* sql<Omit<EventRow, "record"> & { record: string | null; fills: boolean }>`
    SELECT sequence, total >= ${pageBytes} AS fills,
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
  return { rows, isFull: found.length === pageRows || found.at(-1)?.fills === true }
})

/**
 * The records that follow `after`, in either layout, with their samples if there is a `bucket`. `isFull` means that a
 * page of rows reached its size limit, and is never set once the database has packs. A record can move from a row to a
 * pack but never back, so rows are read first.
 */
export const readPage = Effect.fnUntraced(function* (
  sql: SqlClient.SqlClient,
  id: string,
  after: number,
  bucket: Bucket | undefined
) {
  const untilGap = (rows: ReadonlyArray<EventRow>) => Arr.takeWhile(rows, (row, at) => row.sequence === after + 1 + at)
  const page = yield* readRows(sql, id, after, bucket !== undefined)
  if (!(yield* hasPacks(sql))) return page
  const plain = untilGap(page.rows)
  const packed = plain.length > 0 ? [] : yield* readPacks(sql, id, after, bucket)
  const rows = plain.length > 0 ? plain : untilGap(packed)
  // What lies beyond a gap is given only so that the reader finds the gap.
  return { rows: [rows, packed].find((some) => some.length > 0) ?? page.rows, isFull: false }
})
