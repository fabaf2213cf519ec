import { Effect } from "effect"
import type { SqlClient } from "effect/sql"
import { storeError } from "../contract.ts"

/** Each step takes the tables from one version to the next. A step that has been released never changes. */
const migrations = (types: { readonly bytes: string; readonly text: string }): ReadonlyArray<ReadonlyArray<string>> => [
  [
    `CREATE TABLE duplex_sessions (
      id ${types.text} PRIMARY KEY,
      epoch INTEGER NOT NULL,
      writer TEXT,
      writer_seen_at_ms DOUBLE PRECISION NOT NULL,
      last_sequence INTEGER NOT NULL,
      provider TEXT,
      audio_retention TEXT,
      started_at_ms DOUBLE PRECISION NOT NULL,
      duration_ms DOUBLE PRECISION,
      end_reason TEXT
    )`,
    "CREATE INDEX duplex_sessions_by_start ON duplex_sessions (started_at_ms, id)",
    "CREATE INDEX duplex_sessions_unended ON duplex_sessions (started_at_ms, id) WHERE end_reason IS NULL",
    `CREATE TABLE duplex_events (
      session_id ${types.text} NOT NULL,
      sequence INTEGER NOT NULL,
      type TEXT NOT NULL,
      record TEXT NOT NULL,
      pcm ${types.bytes},
      PRIMARY KEY (session_id, sequence)
    )`,
    // A fleet's commands, on their way to the node that has the call.
    "CREATE TABLE duplex_commands (id TEXT PRIMARY KEY, session_id TEXT NOT NULL, command TEXT, outcome TEXT, sent_at_ms DOUBLE PRECISION NOT NULL)"
  ]
]

/** Any number will do that nothing else in the database locks on. */
const migrationLock = 1_685_418_092

export const hasTable = (sql: SqlClient.SqlClient, table: string) =>
  Effect.map(
    sql.onDialectOrElse({
      pg: () => sql`SELECT 1 WHERE to_regclass(${table}) IS NOT NULL`,
      orElse: () => sql`SELECT 1 FROM sqlite_master WHERE name = ${table}`
    }),
    (rows) => rows.length > 0
  )

/**
 * Takes the steps that `table` does not record yet, and gives the version that it found. Processes that start together
 * take turns. With nothing to do it writes nothing, so a read-only connection gets through.
 */
export const takeSteps = Effect.fnUntraced(function* (
  sql: SqlClient.SqlClient,
  isPostgres: boolean,
  table: string,
  steps: ReadonlyArray<ReadonlyArray<string>>
) {
  const current = Effect.map(
    sql<{ version: number | null }>`SELECT MAX(version) AS version FROM ${sql(table)}`,
    ([found]) => found?.version ?? 0
  )
  const known = (yield* hasTable(sql, table)) ? yield* current : 0
  if (known >= steps.length) return known
  return yield* sql.withTransaction(
    Effect.gen(function* () {
      // SQLite's transaction has the write lock from its start.
      if (isPostgres) yield* sql`SELECT 1 FROM (SELECT pg_advisory_xact_lock(${migrationLock})) AS locked`
      yield* sql`CREATE TABLE IF NOT EXISTS ${sql(table)} (version INTEGER PRIMARY KEY)`
      const version = yield* current
      for (const [index, statements] of steps.slice(version).entries()) {
        for (const statement of statements) yield* sql.unsafe(statement)
        yield* sql`INSERT INTO ${sql(table)} (version) VALUES (${version + index + 1})`
      }
      return version
    })
  )
})

/** Brings the tables of the logs up to date, and says whether they are new. */
export const migrate = Effect.fnUntraced(function* (sql: SqlClient.SqlClient, isPostgres: boolean) {
  const steps = migrations(isPostgres ? { bytes: "BYTEA", text: 'TEXT COLLATE "C"' } : { bytes: "BLOB", text: "TEXT" })
  const version = yield* takeSteps(sql, isPostgres, "duplex_migrations", steps)
  if (version > steps.length) {
    return yield* storeError(
      "NewerFormat",
      `The tables have version ${version}, and this release knows up to ${steps.length}: upgrade effect-duplex`
    )
  }
  return version === 0
})
