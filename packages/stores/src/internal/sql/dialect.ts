import type { SqlClient } from "effect/sql"

export type Sql = SqlClient.SqlClient

/** The other dialect is SQLite. */
export const isPostgres = (sql: Sql): boolean => sql.onDialectOrElse({ pg: () => true, orElse: () => false })

/** A clause that locks rows. SQLite has none, as its transaction locks the whole database. */
export const rowLock = (sql: Sql, clause: string) => sql.literal(isPostgres(sql) ? clause : "")
