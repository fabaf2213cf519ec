/**
 * The statements that write one log under a claim.
 */
import { Array as Arr, Bytes, Clock, Effect } from "effect"
import type { SessionSummary } from "#harness"
import { isPostgres, type Sql } from "./dialect.ts"
import { addPacks, addRows } from "./inserts.ts"
import { isPackable, pack, packedRecords } from "./dense/packs.ts"
import { plain, type Row, textOf } from "./rows.ts"

export interface Claim {
  readonly id: string
  readonly writer: string
  readonly epoch: number
  /** Where the log ended when it was claimed. */
  readonly lastSequence: number
  /** See `serverOf`. */
  readonly server: string
  /** Whether a session is continuing the log, and so waits to read it before its first write. */
  readonly resumes: boolean
  /** Whether records go in `duplex_packs`, where they can. */
  readonly isDense: boolean
}

/** A column that changes when PostgreSQL is restarted or another server takes its place, which can lose commits. */
export const serverOf = (sql: Sql) =>
  isPostgres(sql) ? sql`extract(epoch FROM pg_postmaster_start_time())::text AS server` : sql`'' AS server`

/**
 * A session with a `ticket` is waiting to be indexed. Each change that calls for that draws a new one, and an indexer
 * stores its result only if the ticket is still the one that it started from.
 */
export const newTicket = (sql: Sql) => sql`CAST(random() AS DOUBLE PRECISION)`

/** Makes the row of a new log, unless it has one. Until its first record it has no start, and comes last in a list. */
export const insertSession = Effect.fnUntraced(function* (sql: Sql, id: string, writer: string) {
  yield* sql`INSERT INTO duplex_sessions (id, epoch, writer, writer_seen_at_ms, last_sequence, started_at_ms, ticket)
    VALUES (${id}, 1, ${writer}, ${yield* Clock.currentTimeMillis}, 0, 0, ${newTicket(sql)}) ON CONFLICT (id) DO NOTHING`
})

/**
 * Adds rows if the log is still the claim's and ends just before them, and then gives the server that took them.
 * `opening` is the summary of the log's first record.
 */
export const insertRows = Effect.fnUntraced(function* (
  sql: Sql,
  { epoch, id, isDense, writer }: Claim,
  rows: ReadonlyArray<Row>,
  opening: SessionSummary | undefined
) {
  const last = rows.at(-1)
  if (last === undefined) return undefined
  const after = last.sequence - rows.length
  const first =
    after > 0 || opening === undefined
      ? sql``
      : sql`provider = ${opening.provider === undefined ? null : plain(opening.provider)},
          audio_retention = ${opening.audioRetention ?? null}, started_at_ms = ${opening.startedAtMs},`
  const fence = sql`UPDATE duplex_sessions SET ${first} last_sequence = ${last.sequence}, duration_ms = ${last.durationMs},
    end_reason = ${last.endReason}, writer_seen_at_ms = ${yield* Clock.currentTimeMillis}
    WHERE id = ${id} AND epoch = ${epoch} AND writer = ${writer} AND last_sequence = ${after}
    RETURNING id, CAST(${after} AS INTEGER) AS after, last_sequence AS last, 1 AS place`
  const isPacked = isDense && isPackable(last)
  if (isPostgres(sql)) {
    const samples = Bytes.concat(rows.map((row) => row.pcm))
    const added = isPacked
      ? addPacks(sql, [{ records: packedRecords(rows), sampleBytes: samples.length }], samples)
      : addRows(sql, [{ rows }], samples)
    // One statement, so that a process that freezes holds no lock which would keep its successor out.
    const [found] = yield* sql<{ server: string }>`WITH owned AS (${fence}), added AS (${added})
      SELECT ${serverOf(sql)} FROM owned`
    return found?.server
  }
  return yield* sql.withTransaction(
    Effect.gen(function* () {
      if ((yield* fence).length === 0) return undefined
      if (isPacked) {
        return yield* Effect.as(sql`INSERT INTO duplex_packs ${sql.insert({ session_id: id, ...pack(rows) })}`, "")
      }
      // SQLite takes so many values in one statement.
      for (const part of Arr.chunksOf(rows, 1000)) {
        const values = Arr.map(part, ({ pcm, record, sequence, type }) => ({
          session_id: id,
          sequence,
          type,
          record: textOf(record),
          pcm: pcm.length === 0 ? null : pcm
        }))
        yield* sql`INSERT INTO duplex_events ${sql.insert(values)}`
      }
      return ""
    })
  )
})
