/**
 * Logs in PostgreSQL or SQLite, through the `SqlClient` that you provide.
 */
import { Clock, Effect, Layer } from "effect"
import { EventStore } from "effect-duplex"
import type { StoreError } from "effect-duplex/protocol"
import * as SqlClient from "effect/sql/SqlClient"
import * as Contract from "./internal/contract.ts"
import { makeCatalog } from "./internal/sqlCatalog.ts"
import { heartbeatMs, newWriter, NodeName, noWriter } from "./internal/sqlClaims.ts"
import { persistently } from "./internal/sqlErrors.ts"
import { makeReader, type SessionRow } from "./internal/sqlReader.ts"
import { migrate } from "./internal/sqlSchema.ts"
import { makeWriter } from "./internal/sqlWriter.ts"

const make = Effect.gen(function* () {
  const sql = (yield* SqlClient.SqlClient).withoutTransforms()
  const dialect = sql.onDialectOrElse({ pg: () => "pg", sqlite: () => "sqlite", orElse: () => undefined })
  if (dialect === undefined) {
    return yield* Contract.storeError("Unavailable", "The SQL store works with PostgreSQL and SQLite")
  }
  const isPostgres = dialect === "pg"
  yield* persistently(migrate(sql, isPostgres), 3)

  const node = yield* NodeName
  const claims = new Set<string>()
  const renew = Effect.flatMap(Clock.currentTimeMillis, (now) =>
    claims.size === 0
      ? Effect.void
      : sql`UPDATE duplex_sessions SET writer_seen_at_ms = ${now}
          WHERE end_reason IS NULL AND writer_seen_at_ms < ${now - heartbeatMs / 2} AND ${sql.in("writer", [...claims])}`
  )
  yield* Effect.forkScoped(
    Effect.forever(Effect.delay(Effect.ignore(persistently(renew, 0), { log: "Warn" }), heartbeatMs))
  )

  const { find, read } = makeReader(sql)

  /** A claim has a name of its own, by which one whose answer was lost is known again. */
  const claim = Effect.fnUntraced(function* (
    id: string,
    statement: (writer: string, now: number) => Effect.Effect<unknown, StoreError>,
    refusal: (row: SessionRow) => StoreError
  ) {
    yield* Contract.checkId(id)
    const writer = newWriter(node)
    yield* statement(writer, yield* Clock.currentTimeMillis)
    const row = yield* find(id)
    if (row.writer !== writer) return yield* refusal(row)
    claims.add(writer)
    yield* Effect.addFinalizer(() => Effect.sync(() => claims.delete(writer)))
    return yield* makeWriter(sql, isPostgres, { id, writer, epoch: row.epoch, lastSequence: row.last_sequence })
  })

  return EventStore.of({
    read,
    ...(yield* makeCatalog(sql, isPostgres)),

    create: (id) =>
      claim(
        id,
        (writer, now) =>
          persistently(sql`INSERT INTO duplex_sessions (id, epoch, writer, writer_seen_at_ms, last_sequence, started_at_ms)
            VALUES (${id}, 1, ${writer}, ${now}, 0, ${now}) ON CONFLICT (id) DO NOTHING`),
        () => Contract.alreadyExists(id)
      ),

    takeOver: (id, options) =>
      claim(
        id,
        (writer, now) =>
          Effect.flatMap(
            options?.unlessAlive === true ? noWriter(sql) : Effect.succeed(sql`COALESCE(writer, '') <> ${writer}`),
            (free) =>
              persistently(sql`UPDATE duplex_sessions SET epoch = epoch + 1, writer = ${writer}, writer_seen_at_ms = ${now}
              WHERE id = ${id} AND end_reason IS NULL AND ${free}`)
          ),
        (row) => (row.end_reason === null ? Contract.writerAlive(id) : Contract.ended(id))
      )
  })
})

/** It makes its tables, whose names start with `duplex_`, and migrates them. */
export const layer: Layer.Layer<EventStore, StoreError, SqlClient.SqlClient> = Layer.effect(EventStore, make)
