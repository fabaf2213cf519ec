import { Effect, Option, type Scope, Stream } from "effect"
import type { StorePrimitives } from "#harness"
import type { StoreError } from "effect-duplex/protocol"
import type { SqlClient } from "effect/sql"
import * as Contract from "../contract.ts"
import type { Bucket } from "./dense/bucket.ts"
import { deleteUnused } from "./dense/unusedObjects.ts"
import { allPages } from "#history/search/paging"
import { NodeName, noWriter } from "./claims.ts"
import { persistently } from "./errors.ts"
import { summaryOf } from "./search/facts.ts"
import { makeIndexer } from "./search/indexer.ts"
import { makeScrub } from "./sqliteScrub.ts"
import { makeNotes } from "./notes.ts"
import { makeQuery } from "./search/query.ts"
import { makeReader, type SessionRow } from "./reader.ts"
import { deleteDeliveredTasks, deleteWorkflows } from "./workflows.ts"

const pageSize = 500

/** How often a fleet's node looks for durable tasks whose rows are no longer needed. */
const tidyEveryMs = 5000

/** From `duplex_sessions` alone, so with no metadata, notes or problem. */
const unended = (sql: SqlClient.SqlClient) =>
  Stream.paginate(sql`1 = 1`, (before) =>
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

/** Finding and deleting logs, and their notes. */
export const makeCatalog = Effect.fnUntraced(function* (
  sql: SqlClient.SqlClient,
  isPostgres: boolean,
  bucket: Bucket
): Effect.fn.Return<Omit<StorePrimitives, "create" | "takeOver" | "read">, StoreError, Scope.Scope> {
  const { find, read } = makeReader(sql, bucket)
  const files = isPostgres ? undefined : yield* makeScrub(sql)
  const scrub = (id: string) =>
    Effect.mapError(deleteUnused(sql, bucket, id), ({ message }) =>
      Contract.storeError(
        "Unavailable",
        `The database no longer has the audio of ${id}, but its bucket does, until a store that reaches it deletes it. ${message}`
      )
    ).pipe(Effect.onExit(() => files?.afterDeletion ?? Effect.void))
  const indexer = makeIndexer(sql, isPostgres)
  // A failure is ignored: live calls do not need the index's tables, and searches and notes retry the migration.
  yield* Effect.ignore(indexer.migrated, { log: "Debug" })
  const query = makeQuery(sql, isPostgres, indexer)

  if (isPostgres && (yield* NodeName) !== "") {
    const tidy = Effect.ignore(deleteDeliveredTasks(sql), { log: "Warn" })
    yield* Effect.forkScoped(Effect.forever(Effect.delay(tidy, tidyEveryMs)))
  }

  /** Says whether the session is gone. The database deletes its row of the index and its notes. */
  const deleteRows = Effect.fnUntraced(function* (id: string) {
    yield* sql`DELETE FROM duplex_sessions WHERE id = ${id} AND (end_reason IS NOT NULL OR ${yield* noWriter(sql)})`
    if ((yield* sql`SELECT id FROM duplex_sessions WHERE id = ${id}`).length > 0) return false
    yield* sql`DELETE FROM duplex_events WHERE session_id = ${id} AND NOT EXISTS (SELECT 1 FROM duplex_sessions WHERE id = ${id})`
    yield* sql`DELETE FROM duplex_commands WHERE session_id = ${id}`
    yield* deleteWorkflows(sql, id)
    return true
  })

  return {
    query,
    purge: files?.purge,
    list: allPages(query, {}),
    unended: unended(sql),
    notes: makeNotes(sql, isPostgres, indexer.migrated),

    remove: Effect.fnUntraced(function* (id) {
      // Without a session there may still be what an older release, or a deletion that failed, left of it.
      const exists = yield* find(id).pipe(
        Effect.as(true),
        Effect.catchReason("StoreError", "NotFound", () => Effect.succeed(false))
      )
      if (!(yield* persistently(sql.withTransaction(deleteRows(id))))) return yield* Contract.writerAlive(id)
      indexer.forget(id)
      yield* scrub(id)
      if (!exists) return yield* Contract.notFound(id)
    }),

    strip: Effect.fnUntraced(function* (id) {
      if ((yield* find(id)).end_reason === null) return yield* Contract.notEnded(id)
      const first = (yield* Stream.runCollect(Stream.take(read(id, { pcm: false }), 1))).map(Contract.stripped)
      const changes = Effect.all([
        // The session's row comes first, as in a deletion, so that the two cannot deadlock.
        sql`UPDATE duplex_sessions SET audio_retention = 'metadata' WHERE id = ${id}`,
        ...first.map(
          (event) =>
            sql`UPDATE duplex_events SET record = ${JSON.stringify(event)} WHERE session_id = ${id} AND sequence = 1`
        ),
        sql`UPDATE duplex_events SET pcm = NULL WHERE session_id = ${id} AND pcm IS NOT NULL`
      ])
      yield* persistently(sql.withTransaction(changes))
      yield* scrub(id)
    })
  }
})
