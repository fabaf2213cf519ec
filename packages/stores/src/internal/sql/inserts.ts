/**
 * The statements that write logs. A batch is added only if its log is still its writer's, and ends just before it.
 */
import { Array as Arr, Bytes, Clock, Effect } from "effect"
import { checksumOf } from "../checksum.ts"
import { jsonRows, newTicket, serverOf, type Sql } from "./dialect.ts"
import type { Row } from "./rows.ts"

/** Rows that continue one log, and what its row in `duplex_sessions` says with them. */
export interface Batch {
  readonly rows: ReadonlyArray<Row>
  readonly session: readonly [
    id: string,
    writer: string,
    epoch: number,
    after: number,
    last: number,
    durationMs: number,
    endReason: string | null,
    ...opening: ReadonlyArray<string | number | null>
  ]
}

/** Makes the row of a new log, unless it has one. Until its first record it has no start, and comes last in a list. */
export const insertSession = Effect.fnUntraced(function* (sql: Sql, id: string, writer: string) {
  yield* sql`INSERT INTO duplex_sessions (id, epoch, writer, writer_seen_at_ms, last_sequence, started_at_ms, ticket)
    VALUES (${id}, 1, ${writer}, ${yield* Clock.currentTimeMillis}, 0, 0, ${newTicket(sql)}) ON CONFLICT (id) DO NOTHING`
})

/** Moves the ends of the logs in `given`, whose items are as `Batch.session`. */
const advance = `last_sequence = CAST(value ->> 4 AS INTEGER), duration_ms = CAST(value ->> 5 AS DOUBLE PRECISION),
  end_reason = value ->> 6, provider = COALESCE(value ->> 7, provider), audio_retention = COALESCE(value ->> 8, audio_retention),
  started_at_ms = COALESCE(CAST(value ->> 9 AS DOUBLE PRECISION), started_at_ms)`

const isOwned = `s.id = value ->> 0 AND writer = value ->> 1 AND epoch = CAST(value ->> 2 AS INTEGER)
  AND last_sequence = CAST(value ->> 3 AS INTEGER)`

const fence = (sql: Sql, batches: ReadonlyArray<Batch>, nowMs: number) => {
  const sessions = batches.map(({ session }) => session)
  return sql`UPDATE duplex_sessions AS s SET ${sql.literal(advance)}, writer_seen_at_ms = ${nowMs}
    FROM ${jsonRows(sql, sessions)} WHERE ${sql.literal(isOwned)}`
}

const checksumIn = ({ pcm }: Row) => (pcm.length === 0 ? null : checksumOf(pcm))

/**
 * PostgreSQL's one statement for any number of batches, so that a process that freezes holds no lock which would keep its
 * successor out. It gives the writers whose batches it took. A log whose row is locked is skipped, and holds up no other.
 */
export const insertBatches = (sql: Sql, batches: ReadonlyArray<Batch>, nowMs: number) => {
  const rows = batches.flatMap((batch) => batch.rows)
  const places = batches.flatMap((batch, index) => batch.rows.map(() => index + 1))
  const claimed = (at: 0 | 1) => sql`${batches.map(({ session }) => session[at])}::text[]`
  // The driver would escape each quote in an array of texts, and copy an array of buffers three times.
  const records = rows.map((row) => row.record).join("\n")
  const samples = Bytes.concat(rows.map((row) => row.pcm))
  let end = 1
  const starts = rows.map(({ pcm }) => (end += pcm.length) - pcm.length)
  return sql<{ writer: string; server: string }>`WITH
    free AS (SELECT id FROM duplex_sessions WHERE id = ANY(${claimed(0)}) FOR NO KEY UPDATE SKIP LOCKED),
    owned AS (${fence(sql, batches, nowMs)} AND s.id = ANY(ARRAY(SELECT id FROM free))
      RETURNING id, writer, array_position(${claimed(1)}, writer) AS place),
    added AS (INSERT INTO duplex_events (session_id, sequence, type, record, pcm, checksum)
      SELECT id, sequence, type, record, NULLIF(substring(${samples}::bytea, start, size), ''), checksum
      FROM owned JOIN unnest(
        ${places}::integer[], ${rows.map((row) => row.sequence)}::integer[], ${rows.map((row) => row.type)}::text[],
        string_to_array(${records}::text, chr(10)), ${starts}::integer[], ${rows.map((row) => row.pcm.length)}::integer[],
        ${rows.map(checksumIn)}::integer[]
      ) AS r (place, sequence, type, record, start, size, checksum) USING (place))
    SELECT writer, ${serverOf(sql)} FROM owned`
}

/** SQLite's transaction for one batch. It gives the name of its server, which is empty, if it took the batch. */
export const insertBatch = (sql: Sql, batch: Batch) =>
  Effect.gen(function* () {
    if ((yield* sql`${fence(sql, [batch], yield* Clock.currentTimeMillis)} RETURNING 1`).length === 0) return undefined
    const values = batch.rows.map((row) => {
      const { pcm, record, sequence, type } = row
      const checksum = checksumIn(row)
      return { session_id: batch.session[0], sequence, type, record, pcm: checksum === null ? null : pcm, checksum }
    })
    // SQLite takes so many values in one statement.
    for (const part of Arr.chunksOf(values, 1000)) yield* sql`INSERT INTO duplex_events ${sql.insert(part)}`
    return ""
  }).pipe(sql.withTransaction)
