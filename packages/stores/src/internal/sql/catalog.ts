import { Effect, Stream } from "effect"
import type { LogFormat } from "effect-duplex/protocol"
import * as Contract from "../contract.ts"
import type { Bucket } from "./bucket/client.ts"
import { deleteUnfinished, deleteUnused, releaseObjects } from "./bucket/unusedObjects.ts"
import { allPages, pageOf } from "#history/search/paging"
import { amendRows } from "./amend.ts"
import { NodeName, noWriter } from "./claims.ts"
import { isPostgres, type Sql } from "./dialect.ts"
import { persistently } from "./errors.ts"
import { summaryOf } from "./search/facts.ts"
import { makeIndexer } from "./search/indexer.ts"
import { makeScrub } from "./sqliteScrub.ts"
import { makeMarks } from "./marks.ts"
import { makeNotes } from "./notes.ts"
import { within } from "./search/matches.ts"
import { makeQuery } from "./search/query.ts"
import { makeReader, type SessionRow } from "./reader.ts"
import { Row } from "./rows.ts"
import { purgeStatistics } from "./statistics.ts"
import { deleteDeliveredTasks, deleteWorkflows } from "./workflows.ts"

/** How often a fleet's node looks for durable tasks whose rows are no longer needed. */
const tidyEveryMs = 5000

const postgresRemains =
  "No query finds erased calls, but their bytes stay in the database's files until VACUUM FULL, and in its WAL, standbys and backups until those are replaced"

/** From `duplex_sessions` alone, so with no metadata, notes or problem. */
const unended = (sql: Sql) =>
  allPages(
    Effect.fnUntraced(function* ({ after, limit }) {
      const range = within(sql, "started_at_ms", "id", { after, sinceMs: -Infinity, untilMs: Infinity })
      const rows =
        yield* persistently(sql<SessionRow>`SELECT * FROM duplex_sessions WHERE ${range} AND end_reason IS NULL
      ORDER BY started_at_ms DESC, id DESC LIMIT ${limit + 1}`)
      return pageOf(rows.map(summaryOf), limit)
    }),
    {}
  )

/** Finding and deleting logs, and their notes. */
export const makeCatalog = Effect.fnUntraced(function* (sql: Sql, bucket: Bucket) {
  const { find, read } = makeReader(sql, bucket)
  const files = isPostgres(sql) ? undefined : yield* makeScrub(sql)
  const scrub = (id: string) =>
    Effect.mapError(
      deleteUnused(sql, bucket, id),
      Contract.unavailableAs(
        `The database no longer has the audio of ${id}, but its bucket does, until a store that reaches it deletes it`
      )
    ).pipe(Effect.onExit(() => files?.afterDeletion ?? Effect.void))
  const indexer = makeIndexer(sql)
  const query = makeQuery(sql, indexer)

  if (isPostgres(sql) && (yield* NodeName) !== "") {
    const tidy = Effect.ignore(deleteDeliveredTasks(sql), { log: "Warn" })
    yield* Effect.forkScoped(Effect.forever(Effect.delay(tidy, tidyEveryMs)))
  }

  /** Says whether the session is gone. Its row is locked first, so that no more audio moves to the bucket. */
  const deleteRows = Effect.fnUntraced(function* (id: string) {
    const locked = yield* sql`UPDATE duplex_sessions SET epoch = epoch
      WHERE id = ${id} AND (end_reason IS NOT NULL OR ${yield* noWriter(sql)}) RETURNING id`
    if (locked.length > 0) {
      yield* Effect.andThen(releaseObjects(sql, id), sql`DELETE FROM duplex_sessions WHERE id = ${id}`)
    }
    const session = sql`SELECT id FROM duplex_sessions WHERE id = ${id}`
    if ((yield* session).length > 0) return false
    for (const table of ["events", "packs", "moves", "index", "notes", "commands"]) {
      yield* sql`DELETE FROM ${sql(`duplex_${table}`)} WHERE session_id = ${id} AND NOT EXISTS (${session})`
    }
    yield* deleteWorkflows(sql, id)
    return true
  })

  const stripRows = Effect.fnUntraced(function* (id: string, first: LogFormat.StoredEvent | undefined) {
    // The session's row comes first, as in a deletion, so that the two cannot deadlock.
    yield* sql`UPDATE duplex_sessions SET audio_retention = 'metadata' WHERE id = ${id}`
    yield* releaseObjects(sql, id)
    yield* sql`UPDATE duplex_events SET pcm = NULL, checksum = NULL, object = NULL, object_from = NULL
      WHERE session_id = ${id} AND (pcm IS NOT NULL OR checksum IS NOT NULL)`
    yield* sql`UPDATE duplex_packs SET pcm = NULL, object = NULL, object_from = NULL, object_to = NULL WHERE session_id = ${id}`
    if (first === undefined) return
    // If it is in a pack, this row hides it.
    yield* sql`INSERT INTO duplex_events (session_id, sequence, type, record)
      SELECT id, 1, ${first.type}, ${JSON.stringify(first)} FROM duplex_sessions WHERE id = ${id}
      ON CONFLICT (session_id, sequence) DO UPDATE SET record = excluded.record`
  })

  return {
    query,
    isIndexed: true,
    marks: makeMarks(sql, files?.afterDeletion),
    remains: isPostgres(sql) ? postgresRemains : undefined,

    /** It also deletes the objects that an earlier deletion had to leave in the bucket. */
    purge: (ids: ReadonlyArray<string>) =>
      Effect.all(
        [deleteUnused(sql, bucket), files?.purge ?? purgeStatistics(sql, ids), deleteUnfinished(sql, bucket, ids)],
        { discard: true }
      ),

    amend: Effect.fnUntraced(function* (id: string, records: ReadonlyArray<LogFormat.StoredEvent>) {
      yield* find(id)
      const rows = records.map((record) => new Row(record))
      if (!(yield* persistently(amendRows(sql, id, rows)))) return yield* Contract.notEnded(id)
    }),

    list: allPages(query, {}),
    unended: unended(sql),
    notes: makeNotes(sql),

    remove: Effect.fnUntraced(function* (id: string) {
      // Without a session there may still be what a deletion that failed has left of it.
      const found = yield* Effect.catchReason(find(id), "StoreError", "NotFound", () => Effect.undefined)
      if (!(yield* persistently(sql.withTransaction(deleteRows(id))))) return yield* Contract.writerAlive(id)
      indexer.forget(id)
      yield* scrub(id)
      if (found === undefined) return yield* Contract.notFound(id)
    }),

    strip: Effect.fnUntraced(function* (id: string) {
      if ((yield* find(id)).end_reason === null) return yield* Contract.notEnded(id)
      const [first] = yield* Stream.runCollect(Stream.take(read(id, { pcm: false }), 1))
      yield* persistently(sql.withTransaction(stripRows(id, first && Contract.stripped(first))))
      yield* scrub(id)
    })
  }
})
