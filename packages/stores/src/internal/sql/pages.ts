/**
 * Fetches a log's rows in pages of a bounded size. PostgreSQL's driver refuses a row of over 16 MiB, so a large value
 * comes in slices.
 */
import { Array as Arr, Bytes, Effect } from "effect"
import * as Contract from "../contract.ts"
import type { Bucket } from "./bucket/client.ts"
import { isPostgres, type Sql } from "./dialect.ts"
import { readPacks } from "./packs.ts"
import type { EventRow } from "./pieces.ts"

const pageRows = { withAudio: 500, without: 4000 }

/** A page ends with the row that takes it past this. */
const pageBytes = 8 * 1024 * 1024
const sliceBytes = 4 * 1024 * 1024

/** Neither database reads a value to give its length. */
const size = "COALESCE(length(pcm), CASE WHEN checksum IS NOT NULL AND object IS NULL THEN -1 END) AS size"

const readLargeRow = Effect.fnUntraced(function* (sql: Sql, id: string, row: EventRow, pcm: boolean) {
  // OFFSET keeps the value from being worked out again for each slice.
  const whole = (value: string) =>
    sql<{ slice: Uint8Array }>`SELECT substring(bytes FROM start FOR ${sliceBytes}) AS slice
      FROM (SELECT ${sql.literal(value)} AS bytes FROM duplex_events WHERE session_id = ${id} AND sequence = ${row.sequence} OFFSET 0) AS whole,
        generate_series(1, octet_length(bytes), ${sliceBytes}) AS start ORDER BY start`.pipe(
      Effect.map((slices) => (slices.length === 0 ? null : Bytes.concat(slices.map(({ slice }) => slice))))
    )
  const record = yield* whole("convert_to(record, 'UTF8')")
  if (record === null) return yield* Contract.notFound(id)
  return { ...row, record: new TextDecoder().decode(record), pcm: pcm ? yield* whole("pcm") : null }
})

/** The rows of `duplex_events` that follow `after`. */
export const readRows = Effect.fnUntraced(function* (
  sql: Sql,
  id: string,
  after: number,
  pcm: boolean,
  limit = Infinity
) {
  const [piece, place] = pcm ? [", pcm", ", checksum, object, object_from"] : ["", ""]
  const later = sql`FROM duplex_events WHERE session_id = ${id} AND sequence > ${after}`
  // With a LIMIT in place of this bound, a planner that knows nothing of a new log sorts all its rows for each page.
  const next = sql`SELECT sequence, record, ${sql.literal(size + piece + place)} ${later}
    AND sequence < (SELECT sequence ${later} ORDER BY sequence LIMIT 1) + ${Math.min(limit, pageRows[pcm ? "withAudio" : "without"])} ORDER BY sequence`
  if (!isPostgres(sql)) return yield* sql<EventRow>`${next}`
  const ifSmall = (column: string) => `, CASE WHEN bytes <= ${sliceBytes} THEN ${column} END AS ${column}`
  const found =
    yield* sql<EventRow>`SELECT sequence, size ${sql.literal(ifSmall("record") + (piece && ifSmall("pcm")) + place)}
    FROM (
      SELECT *, sum(bytes) OVER (ORDER BY sequence ROWS UNBOUNDED PRECEDING) AS total FROM (
        SELECT *, octet_length(record) + ${sql.literal(pcm ? "COALESCE(size, 0)" : "0")} AS bytes FROM (${next}) AS next
      ) AS sized
    ) AS summed WHERE total - bytes < ${pageBytes} ORDER BY sequence`
  const rows: Array<EventRow> = []
  for (const row of found) rows.push(row.record === null ? yield* readLargeRow(sql, id, row, pcm) : row)
  return rows
})

/** The records that follow `after`, from rows or else from packs. With a `bucket` they have their pieces. */
export const readPage = Effect.fnUntraced(function* (
  sql: Sql,
  id: string,
  after: number,
  bucket: Bucket | undefined,
  limit?: number
) {
  const untilGap = (rows: ReadonlyArray<EventRow>) => Arr.takeWhile(rows, (row, at) => row.sequence === after + 1 + at)
  const rows = yield* readRows(sql, id, after, bucket !== undefined, limit)
  if (rows[0]?.sequence === after + 1) return untilGap(rows)
  const packed = yield* readPacks(sql, id, after, bucket)
  // What lies beyond a gap is given only so that the reader finds the gap.
  return [untilGap(packed), packed].find((some) => some.length > 0) ?? rows
})
