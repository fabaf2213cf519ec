/**
 * Logs in PostgreSQL or SQLite, through the `SqlClient` that you provide.
 */
import { Clock, Effect, Layer } from "effect"
import { EventStore } from "#harness"
import type { StoreError } from "effect-duplex/protocol"
import * as SqlClient from "effect/sql/SqlClient"
import { encrypting } from "#encryption/store"
import * as Contract from "./internal/contract.ts"
import { type DenseOptions, Moves, openBucket } from "./internal/sql/bucket/open.ts"
import { makeCatalog } from "./internal/sql/catalog.ts"
import { check } from "./internal/sql/check.ts"
import { newWriter, NodeName, noWriter } from "./internal/sql/claims.ts"
import { guarded } from "./internal/sql/connections.ts"
import { isPostgres, serverOf } from "./internal/sql/dialect.ts"
import { type Failure, firstDeadlineMs, persistently, retrying } from "./internal/sql/errors.ts"
import { makeHeartbeat } from "./internal/sql/heartbeat.ts"
import { type Batch, insertBatch, insertSession } from "./internal/sql/inserts.ts"
import { makePrivate } from "./internal/sql/sqliteFiles.ts"
import { makeReader, type SessionRow } from "./internal/sql/reader.ts"
import { migrate } from "./internal/sql/schema.ts"
import { makeSharedWrites } from "./internal/sql/sharedWrites.ts"
import { makeWriter, warnOfWait } from "./internal/sql/writer.ts"

export type { BucketOptions } from "./internal/sql/bucket/client.ts"
export type { DenseOptions }

const make = Effect.gen(function* () {
  const sql = yield* guarded(yield* SqlClient.SqlClient)
  if (!sql.onDialectOrElse({ pg: () => true, sqlite: () => true, orElse: () => false })) {
    return yield* Contract.storeError("Unavailable", "The SQL store works with PostgreSQL and SQLite")
  }
  // A migration may take long, so a database that does not answer at all is found out first.
  yield* retrying(sql`SELECT 1`, { times: 5, longestDeadlineMs: 2 * firstDeadlineMs })
  if (!isPostgres(sql)) yield* makePrivate(sql)
  let isNew = yield* migrate(sql)

  const bucket = yield* openBucket(sql)
  const node = yield* NodeName
  const withAudio = new Set<string>()
  const { countHeld, heldLog, hold } = yield* makeHeartbeat(sql)
  const writes = isPostgres(sql)
    ? yield* makeSharedWrites(sql, countHeld)
    : { write: (batch: Batch) => insertBatch(sql, batch) }

  /**
   * Claims a log under a unique writer name, by which a retry recognises a claim whose answer was lost. With
   * `forSession`, it is retried until the session interrupts it.
   */
  const claim = Effect.fnUntraced(function* (
    id: string,
    forSession: boolean,
    statement: (writer: string) => Effect.Effect<unknown, Failure>,
    refusal: (row: SessionRow) => StoreError
  ) {
    yield* Contract.checkId(id)
    const writer = newWriter(node)
    const select = sql<
      SessionRow & { server: string }
    >`SELECT *, ${serverOf(sql)} FROM duplex_sessions WHERE id = ${id}`
    const [row] = yield* retrying(
      Effect.andThen(statement(writer), select),
      forSession ? { isAwaited: () => true, onError: warnOfWait(id) } : {}
    )
    if (row === undefined) return yield* Contract.notFound(id)
    if (row.writer !== writer) return yield* refusal(row)
    const { epoch, last_sequence: lastSequence, server } = row
    const resumes = forSession && epoch > 1
    const claimed = { id, writer, epoch, lastSequence, server, resumes }
    const { held, log } = yield* makeWriter({ sql, writes, withAudio }, claimed)
    yield* hold(held)
    isNew = false
    return log
  })

  /** Tables that were made just now, and that nobody has used, are most likely at a mistyped address. */
  const exists = Effect.gen(function* () {
    isNew &&= node === "" && (yield* persistently(sql`SELECT 1 FROM duplex_sessions LIMIT 1`)).length === 0
    if (isNew) {
      return yield* Contract.storeError("NotFound", "There was no store in this database: it has never held a call")
    }
  })

  return EventStore.make({
    exists,
    read: makeReader(sql, bucket, heldLog).read,
    check: check(sql),
    ...(yield* makeCatalog(sql, bucket)),

    create: (id) =>
      claim(
        id,
        true,
        (writer) => insertSession(sql, id, writer),
        () => Contract.alreadyExists(id)
      ),

    takeOver: (id, { unlessAlive = false } = {}) =>
      claim(
        id,
        !unlessAlive,
        Effect.fnUntraced(function* (writer) {
          const free = unlessAlive ? yield* noWriter(sql) : sql`COALESCE(writer, '') <> ${writer}`
          yield* sql`UPDATE duplex_sessions SET epoch = epoch + 1, writer = ${writer}, writer_seen_at_ms = ${yield* Clock.currentTimeMillis}
            WHERE id = ${id} AND end_reason IS NULL AND ${free}`
        }),
        (row) => (row.end_reason === null ? Contract.writerAlive(id) : Contract.ended(id))
      )
  })
})

/** It makes its tables, whose names start with `duplex_`, and migrates them. */
export const layer: Layer.Layer<EventStore, StoreError, SqlClient.SqlClient> = Layer.effect(
  EventStore,
  Effect.flatMap(make, encrypting)
)

/** Provide this to `layer` or `Fleet.layer` to move the audio of ended calls to a bucket, and to read it from there. */
export const layerDense = (options: DenseOptions = {}): Layer.Layer<never> => Layer.succeed(Moves, options)
