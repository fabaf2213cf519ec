import { Array as Arr, Effect } from "effect"
import { checksumOf } from "../checksum.ts"
import { jsonRows, newTicket, type Sql } from "./dialect.ts"
import type { Row } from "./rows.ts"

/**
 * Replaces rows of a log that `writer` holds or, without one, that has ended, and says whether that was still so at the
 * end. It is no transaction, so that a process that freezes holds no lock. A record that is in a pack gets a row, which hides it.
 */
export const amendRows = Effect.fnUntraced(function* (sql: Sql, id: string, rows: ReadonlyArray<Row>, writer?: string) {
  const isOwned = sql`id = ${id} AND ${writer === undefined ? sql`end_reason IS NOT NULL` : sql`writer = ${writer}`}`
  const put = (some: ReadonlyArray<Row>, pcm?: Uint8Array) =>
    sql`INSERT INTO duplex_events (session_id, sequence, type, record, pcm, checksum)
      SELECT owned.id, CAST(value ->> 0 AS INTEGER), value ->> 1, value ->> 2, ${pcm === undefined ? sql`NULL, NULL` : sql`${pcm}, CAST(${checksumOf(pcm)} AS INTEGER)`}
      FROM (SELECT id, last_sequence FROM duplex_sessions WHERE ${isOwned}) AS owned, ${jsonRows(
        sql,
        some.map(({ record, sequence, type }) => [sequence, type, record])
      )}
      WHERE CAST(value ->> 0 AS INTEGER) <= last_sequence
      ON CONFLICT (session_id, sequence) DO UPDATE SET record = excluded.record, pcm = excluded.pcm, checksum = excluded.checksum,
        object = NULL, object_from = NULL`
  const bare = rows.filter(({ pcm }) => pcm.length === 0)
  for (const some of Arr.chunksOf(bare, 500)) yield* put(some)
  for (const row of rows) if (row.pcm.length > 0) yield* put([row], row.pcm)
  return (yield* sql`UPDATE duplex_sessions SET ticket = ${newTicket(sql)} WHERE ${isOwned} RETURNING id`).length > 0
})
