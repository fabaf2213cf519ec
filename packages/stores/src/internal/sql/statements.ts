/**
 * The statements that write one log under a claim.
 */
import { Array as Arr, Clock, Effect } from "effect"
import type { SessionSummary } from "#harness"
import type { SqlClient } from "effect/sql"
import { pack } from "./dense/packs.ts"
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
  /** Whether a record goes in `duplex_packs`. */
  readonly isPacked: (row: Row) => boolean
}

/** A column that changes when PostgreSQL is restarted or another server takes its place, which can lose commits. */
export const serverOf = (sql: SqlClient.SqlClient, isPostgres: boolean) =>
  isPostgres ? sql`extract(epoch FROM pg_postmaster_start_time())::text AS server` : sql`'' AS server`

/** Makes the row of a new log, unless it has one. */
export const insertSession = (sql: SqlClient.SqlClient, id: string, writer: string) =>
  Effect.flatMap(
    Clock.currentTimeMillis,
    (now) => sql`INSERT INTO duplex_sessions (id, epoch, writer, writer_seen_at_ms, last_sequence, started_at_ms)
      VALUES (${id}, 1, ${writer}, ${now}, 0, ${now}) ON CONFLICT (id) DO NOTHING`
  )

/** JSON texts as an array. The driver would escape each quote in them, and JSON has no line break of its own. */
export const lines = (sql: SqlClient.SqlClient, texts: ReadonlyArray<string>) =>
  sql`string_to_array(${texts.join("\n")}::text, chr(10))`

const addRows = (sql: SqlClient.SqlClient, rows: ReadonlyArray<Row>) => {
  const column = (key: keyof Row) => rows.map((row) => row[key])
  const records = rows.map(({ record }) => textOf(record))
  return sql`INSERT INTO duplex_events (session_id, sequence, type, record, pcm)
    SELECT owned.id, r.sequence, r.type, r.record, NULLIF(r.pcm, '') FROM owned,
      unnest(${column("sequence")}::integer[], ${column("type")}::text[], ${lines(sql, records)}, ${column("pcm")}::bytea[]) AS r (sequence, type, record, pcm)`
}

const addPack = (sql: SqlClient.SqlClient, rows: ReadonlyArray<Row>) => {
  const { bytes, first_sequence: first, last_sequence: last, pcm, records } = pack(rows)
  return sql`INSERT INTO duplex_packs (session_id, first_sequence, last_sequence, bytes, records, pcm)
    SELECT id, ${first}::integer, ${last}::integer, ${bytes}::integer, ${records}::text, ${pcm}::bytea FROM owned`
}

/**
 * Adds rows if the log is still the claim's and ends just before them, and then gives the server that took them.
 * `opening` is the summary of the log's first record.
 */
export const insertRows = Effect.fnUntraced(function* (
  sql: SqlClient.SqlClient,
  isPostgres: boolean,
  { epoch, id, isPacked, writer }: Claim,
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
    WHERE id = ${id} AND epoch = ${epoch} AND writer = ${writer} AND last_sequence = ${after} RETURNING id`
  if (isPostgres) {
    // One statement, so that a process that freezes holds no lock which would keep its successor out.
    const [found] = yield* sql<{ server: string }>`WITH owned AS (${fence}),
      added AS (${isPacked(last) ? addPack(sql, rows) : addRows(sql, rows)}) SELECT ${serverOf(sql, true)} FROM owned`
    return found?.server
  }
  return yield* sql.withTransaction(
    Effect.gen(function* () {
      if ((yield* fence).length === 0) return undefined
      if (isPacked(last)) {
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
