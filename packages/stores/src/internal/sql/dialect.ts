import type { SqlClient } from "effect/sql"

export type Sql = SqlClient.SqlClient

/** The other dialect is SQLite. */
export const isPostgres = (sql: Sql): boolean => sql.onDialectOrElse({ pg: () => true, orElse: () => false })

/** A clause that locks rows. SQLite has none, as its transaction locks the whole database. */
export const rowLock = (sql: Sql, clause: string) => sql.literal(isPostgres(sql) ? clause : "")

/** A column that changes when PostgreSQL is restarted or another server takes its place, which can lose commits. */
export const serverOf = (sql: Sql) =>
  isPostgres(sql) ? sql`extract(epoch FROM pg_postmaster_start_time())::text AS server` : sql`'' AS server`

/**
 * A session with a `ticket` is waiting to be indexed. Each change that calls for that draws a new one, and an indexer
 * stores its result only if the ticket is still the one that it started from.
 */
export const newTicket = (sql: Sql) => sql`CAST(random() AS DOUBLE PRECISION)`

/** A list of lists as a table `given`, whose items are `given.value ->> 0` and so on. */
export const jsonRows = (sql: Sql, rows: ReadonlyArray<ReadonlyArray<unknown>>) =>
  isPostgres(sql)
    ? sql`json_array_elements(CAST(${JSON.stringify(rows)} AS json)) AS given`
    : sql`json_each(${JSON.stringify(rows)}) AS given`
