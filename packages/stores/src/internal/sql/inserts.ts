/**
 * PostgreSQL's inserts of batches. Each follows a table `owned`, with the `id` of each log that may take its batch, the
 * batch's `place` from 1, and the sequences `after` and `last` that it lies between. `samples` is all their audio, in order.
 */
import type { Sql } from "./dialect.ts"
import { type Row, textOf } from "./rows.ts"

export interface Packed {
  /** The rows as JSON, in the format of a pack's `records`. */
  readonly records: string
  readonly sampleBytes: number
}

/** JSON texts as an array. The driver would escape each quote in them, and JSON has no line break of its own. */
const lines = (sql: Sql, texts: ReadonlyArray<string>) => sql`string_to_array(${texts.join("\n")}::text, chr(10))`

/** Where each of several parts begins in the whole, counting from 1 as SQL does. */
const startsOf = (lengths: ReadonlyArray<number>) => {
  let end = 1
  return lengths.map((length) => (end += length) - length)
}

export const addPacks = (sql: Sql, batches: ReadonlyArray<Packed>, samples: Uint8Array) => {
  const lengths = batches.map((batch) => batch.sampleBytes)
  const records = batches.map((batch) => batch.records)
  return sql`INSERT INTO duplex_packs (session_id, first_sequence, last_sequence, bytes, records, pcm)
    SELECT id, after + 1, last, length(records) + size, records, NULLIF(substring(${samples}::bytea, start, size), '')
    FROM owned JOIN unnest(${lines(sql, records)}, ${startsOf(lengths)}::integer[], ${lengths}::integer[])
      WITH ORDINALITY AS p (records, start, size, place) USING (place)`
}

export const addRows = (
  sql: Sql,
  batches: ReadonlyArray<{ readonly rows: ReadonlyArray<Row> }>,
  samples: Uint8Array
) => {
  const rows = batches.flatMap((batch) => batch.rows)
  const places = batches.flatMap((batch, index) => batch.rows.map(() => index + 1))
  const lengths = rows.map((row) => row.pcm.length)
  const records = rows.map((row) => textOf(row.record))
  return sql`INSERT INTO duplex_events (session_id, sequence, type, record, pcm)
    SELECT id, sequence, type, record, NULLIF(substring(${samples}::bytea, start, size), '')
    FROM owned JOIN unnest(
      ${places}::integer[], ${rows.map((row) => row.sequence)}::integer[], ${rows.map((row) => row.type)}::text[],
      ${lines(sql, records)}, ${startsOf(lengths)}::integer[], ${lengths}::integer[]
    ) AS r (place, sequence, type, record, start, size) USING (place)`
}
