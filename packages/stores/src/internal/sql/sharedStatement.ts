/**
 * The PostgreSQL statement that adds a batch to each of many logs.
 */
import type { SqlClient } from "effect/sql"
import { type Row, textOf } from "./rows.ts"
import { type Claim, lines, serverOf } from "./statements.ts"

export interface Batch {
  readonly claim: Claim
  readonly rows: ReadonlyArray<Row>
  /** The rows as JSON, in the format of a pack's `records`. */
  readonly records: string
  readonly sampleBytes: number
}

/** Where each of several parts begins in the whole, counting from 1 as SQL does. */
const startsOf = (lengths: ReadonlyArray<number>) => {
  let end = 1
  return lengths.map((length) => (end += length) - length)
}

const addPacks = (sql: SqlClient.SqlClient, batches: ReadonlyArray<Batch>, samples: Uint8Array) => {
  const lengths = batches.map((batch) => batch.sampleBytes)
  return sql`INSERT INTO duplex_packs (session_id, first_sequence, last_sequence, bytes, records, pcm)
    SELECT id, after + 1, last, length(records) + size, records, NULLIF(substring(${samples}::bytea, start, size), '')
    FROM owned JOIN unnest(
      ${lines(
        sql,
        batches.map((batch) => batch.records)
      )}, ${startsOf(lengths)}::integer[], ${lengths}::integer[]
    ) WITH ORDINALITY AS p (records, start, size, place) USING (place)`
}

const addRows = (sql: SqlClient.SqlClient, batches: ReadonlyArray<Batch>, samples: Uint8Array) => {
  const rows = batches.flatMap((batch) => batch.rows)
  const places = batches.flatMap((batch, index) => batch.rows.map(() => index + 1))
  const lengths = rows.map((row) => row.pcm.length)
  return sql`INSERT INTO duplex_events (session_id, sequence, type, record, pcm)
    SELECT id, sequence, type, record, NULLIF(substring(${samples}::bytea, start, size), '')
    FROM owned JOIN unnest(
      ${places}::integer[], ${rows.map((row) => row.sequence)}::integer[], ${rows.map((row) => row.type)}::text[],
      ${lines(
        sql,
        rows.map((row) => textOf(row.record))
      )}, ${startsOf(lengths)}::integer[], ${lengths}::integer[]
    ) AS r (place, sequence, type, record, start, size) USING (place)`
}

/**
 * Inserts the batches, and returns the writers whose batches were stored. `samples` is the audio of all rows, in order.
 * Each claim is checked as in `insertRows`. A log whose row is locked is skipped, so that it cannot hold up the others.
 */
export const insertBatches = (
  sql: SqlClient.SqlClient,
  isDense: boolean,
  batches: ReadonlyArray<Batch>,
  samples: Uint8Array,
  nowMs: number
) => {
  const claimed = (key: "id" | "writer" | "epoch") => batches.map(({ claim }) => claim[key])
  const ends = batches.map(({ rows }) => rows.at(-1))
  return sql<{ writer: string; server: string }>`WITH
    free AS (SELECT id FROM duplex_sessions WHERE id = ANY(${claimed("id")}::text[]) FOR NO KEY UPDATE SKIP LOCKED),
    owned AS (UPDATE duplex_sessions s
      SET last_sequence = due.last, duration_ms = due.duration_ms, writer_seen_at_ms = ${nowMs}
      FROM unnest(${claimed("id")}::text[], ${claimed("writer")}::text[], ${claimed("epoch")}::integer[],
        ${batches.map(({ rows }) => (rows[0]?.sequence ?? 0) - 1)}::integer[],
        ${ends.map((row) => row?.sequence)}::integer[], ${ends.map((row) => String(row?.durationMs))}::float8[]
      ) WITH ORDINALITY AS due (id, writer, epoch, after, last, duration_ms, place)
      WHERE s.id = ANY(ARRAY(SELECT id FROM free)) AND s.id = due.id
        AND s.epoch = due.epoch AND s.writer = due.writer AND s.last_sequence = due.after
      RETURNING s.id, s.writer, due.after, due.last, due.place),
    added AS (${(isDense ? addPacks : addRows)(sql, batches, samples)})
    SELECT writer, ${serverOf(sql, true)} FROM owned`
}
