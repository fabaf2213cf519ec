import { Effect, Option, Stream } from "effect"
import type { EventStore } from "effect-duplex"
import type { StoreError } from "effect-duplex/protocol"
import type { SqlClient } from "effect/sql"
import * as Contract from "./contract.ts"
import { allPages } from "./paging.ts"
import { noWriter } from "./sqlClaims.ts"
import { persistently } from "./sqlErrors.ts"
import { summaryOf } from "./sqlFacts.ts"
import { makeIndexer } from "./sqlIndexer.ts"
import { makeNotes } from "./sqlNotes.ts"
import { makeQuery } from "./sqlQuery.ts"
import { makeReader, type SessionRow } from "./sqlReader.ts"

const pageSize = 500

type Catalog = Omit<EventStore["Service"], "create" | "takeOver" | "read" | "check">

/** Finding and deleting logs, and their notes. */
export const makeCatalog = Effect.fnUntraced(function* (
  sql: SqlClient.SqlClient,
  isPostgres: boolean
): Effect.fn.Return<Catalog, StoreError> {
  const indexer = makeIndexer(sql, isPostgres)
  // Calls need none of these tables, and whatever does tries again.
  yield* Effect.ignore(indexer.migrated, { log: "Debug" })
  const query = makeQuery(sql, isPostgres, indexer)
  const { find, read } = makeReader(sql)
  const unended = Stream.paginate(sql`1 = 1`, (before) =>
    Effect.map(
      persistently(
        sql<SessionRow>`SELECT * FROM duplex_sessions WHERE ${before} AND end_reason IS NULL ORDER BY started_at_ms DESC, id DESC LIMIT ${pageSize}`
      ),
      (rows) => {
        const next = Option.map(
          Option.fromNullishOr(rows[pageSize - 1]),
          (last) => sql`(started_at_ms, id) < (${last.started_at_ms}, ${last.id})`
        )
        return [rows.map(summaryOf), next] as const
      }
    )
  )

  return {
    query,
    unended,
    list: allPages(query, {}),
    notes: makeNotes(sql, isPostgres, indexer.migrated),

    remove: Effect.fnUntraced(function* (id) {
      yield* find(id)
      const gone = sql`DELETE FROM duplex_sessions WHERE id = ${id} AND (end_reason IS NOT NULL OR ${yield* noWriter(sql)})`
      const events = sql`DELETE FROM duplex_events WHERE session_id = ${id} AND NOT EXISTS (SELECT 1 FROM duplex_sessions WHERE id = ${id})`
      const left = sql`SELECT id FROM duplex_sessions WHERE id = ${id}`
      const [, , kept] = yield* persistently(sql.withTransaction(Effect.all([gone, events, left])))
      if (kept.length > 0) return yield* Contract.writerAlive(id)
    }),

    strip: Effect.fnUntraced(function* (id) {
      if ((yield* find(id)).end_reason === null) return yield* Contract.notEnded(id)
      const first = (yield* Stream.runCollect(Stream.take(read(id, { pcm: false }), 1))).map(Contract.stripped)
      const changes = Effect.all([
        ...first.map(
          (event) =>
            sql`UPDATE duplex_events SET record = ${JSON.stringify(event)} WHERE session_id = ${id} AND sequence = 1`
        ),
        sql`UPDATE duplex_events SET pcm = NULL WHERE session_id = ${id} AND pcm IS NOT NULL`,
        sql`UPDATE duplex_sessions SET audio_retention = 'metadata' WHERE id = ${id}`
      ])
      yield* persistently(sql.withTransaction(changes))
    })
  }
})
