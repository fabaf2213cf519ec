import { Effect } from "effect"
import { storeError, unavailableAs } from "../contract.ts"
import { isPostgres, type Sql } from "./dialect.ts"
import { persistently } from "./errors.ts"
import { postgresSteps, sqliteSteps } from "./migrations.ts"

/** Any number will do that nothing else in the database locks on. */
const migrationLock = 1_685_418_092

export const hasTable = (sql: Sql, table: string) =>
  Effect.map(
    isPostgres(sql)
      ? sql`SELECT 1 WHERE to_regclass(${table}) IS NOT NULL`
      : sql`SELECT 1 FROM sqlite_master WHERE name = ${table}`,
    (rows) => rows.length > 0
  )

/**
 * Brings the tables up to date in one transaction, and says whether they are new. Processes that start together take
 * turns. With nothing to do it writes nothing, so a read-only connection gets through.
 */
export const migrate = Effect.fnUntraced(function* (sql: Sql) {
  const stepsOf = isPostgres(sql) ? postgresSteps : sqliteSteps
  const latest = stepsOf(false).length
  const current = Effect.map(
    sql<{ version: number | null }>`SELECT MAX(version) AS version FROM duplex_migrations`,
    ([found]) => found?.version ?? 0
  )
  const isThere = yield* persistently(hasTable(sql, "duplex_migrations"), 5)
  const takeSteps = Effect.gen(function* () {
    // SQLite's transaction has the write lock from its start.
    if (isPostgres(sql)) yield* sql`SELECT 1 FROM (SELECT pg_advisory_xact_lock(${migrationLock})) AS locked`
    if (!isThere) yield* sql`CREATE TABLE IF NOT EXISTS duplex_migrations (version INTEGER PRIMARY KEY)`
    const version = yield* current
    // While this table of 0.2.0 has a row, its index lacks some sessions.
    const backlog = "duplex_index_backlog"
    const isIndexed = (yield* hasTable(sql, backlog)) && (yield* sql`SELECT 1 FROM ${sql(backlog)}`).length === 0
    for (const [index, statements] of stepsOf(isIndexed).slice(version).entries()) {
      for (const statement of statements) yield* sql.unsafe(statement)
      yield* sql`INSERT INTO duplex_migrations (version) VALUES (${version + index + 1})`
    }
    return version
  })

  let version = isThere ? yield* persistently(current, 5) : 0
  if (version < latest) {
    const advice = "The tables could not be made or migrated, which needs a connection that owns them and may write"
    version = yield* Effect.mapError(persistently(sql.withTransaction(takeSteps), 5), unavailableAs(advice))
  }
  if (version <= latest) return version === 0
  const message = `The tables have version ${version}, and this release knows up to ${latest}: upgrade effect-duplex`
  return yield* storeError("NewerFormat", message)
})
