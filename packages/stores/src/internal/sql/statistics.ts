/**
 * PostgreSQL's planner keeps samples of each column, which `pg_stats` shows long after their rows are deleted.
 */
import { Effect } from "effect"
import { unavailableAs } from "../contract.ts"
import type { Sql } from "./dialect.ts"
import { persistently } from "./errors.ts"

/** The columns that hold what was said. The migrations turn sampling off for ours, but a cluster's tables may come later. */
const contents = "record records pcm terms summary words note command outcome payload text".split(" ")

interface Sampled {
  readonly table: string
  readonly column: string
  readonly type: string
}

/** Giving a column the type that it has drops its samples, and rewrites nothing. */
const forgetting = ({ column, type }: Omit<Sampled, "table">) => `ALTER ${column} TYPE ${type}`

const alter = (sql: Sql, table: string, changes: string) =>
  sql.withTransaction(
    Effect.andThen(sql`SELECT set_config('lock_timeout', '1s', true)`, sql.unsafe(`ALTER TABLE ${table} ${changes}`))
  )

/** Drops all samples of content, and samples again each table whose samples name one of the sessions. */
export const purgeStatistics = Effect.fnUntraced(
  function* (sql: Sql, sessionIds: ReadonlyArray<string>) {
    const sampled = sql`SELECT c.oid::regclass::text AS table, quote_ident(s.attname) AS column,
        format_type(atttypid, atttypmod) || COALESCE(' COLLATE ' || NULLIF(attcollation, 0)::regcollation::text, '') AS type
      FROM pg_stats AS s JOIN pg_class AS c ON c.oid = to_regclass(quote_ident(tablename)) AND relnamespace = to_regnamespace(quote_ident(schemaname))
      JOIN pg_attribute AS a ON attrelid = c.oid AND a.attname = s.attname
      WHERE tablename ~ '^(duplex_|cluster_(messages|replies)$)'`
    for (const { column, table, type } of yield* sql<Sampled>`${sampled} AND ${sql.in("s.attname", contents)}`) {
      yield* alter(sql, table, `ALTER ${column} SET STATISTICS 0, ${forgetting({ column, type })}`)
    }
    if (sessionIds.length === 0) return
    const naming = sql<Sampled>`${sampled} AND s.attname IN ('id', 'session_id')
      AND (COALESCE(histogram_bounds::text::text[], '{}') || COALESCE(most_common_vals::text::text[], '{}')) && ${sessionIds}::text[]`
    for (const { table } of yield* naming) yield* sql.unsafe(`ANALYZE ${table}`)
    // A table that is now empty keeps its old samples through that.
    for (const { table } of yield* naming) {
      const columns = yield* sql<Sampled>`${sampled} AND c.oid::regclass::text = ${table} AND attcollation <> 0`
      if (columns.length > 0) yield* alter(sql, table, columns.map(forgetting).join(", "))
    }
  },
  (purging) => persistently(purging, 3),
  Effect.mapError(unavailableAs("pg_stats may hold samples of them, which only the tables' owner can drop"))
)
