/**
 * Logs in PostgreSQL or SQLite, through the `SqlClient` that you provide.
 */
import { Clock, Effect, Layer, Option, Result, Stream } from "effect"
import { EventStore, type SessionSummary } from "effect-duplex"
import { LogFormat, type SessionEvent, StoreError } from "effect-duplex/protocol"
import * as SqlClient from "effect/sql/SqlClient"
import { parseJson } from "#common/json"
import * as Contract from "./internal/contract.ts"
import { goneAfterMs, heartbeatMs, newWriter, NodeName } from "./internal/sqlClaims.ts"
import { persistently } from "./internal/sqlErrors.ts"
import { migrate } from "./internal/sqlSchema.ts"
import { makeWriter } from "./internal/sqlWriter.ts"

const pageSize = 500

interface SessionRow {
  readonly id: string
  readonly epoch: number
  readonly writer: string | null
  readonly last_sequence: number
  readonly provider: string | null
  readonly audio_retention: SessionSummary["audioRetention"] | null
  readonly started_at_ms: number
  readonly duration_ms: number | null
  readonly end_reason: string | null
}

interface EventRow {
  readonly sequence: number
  readonly record: string
  readonly pcm?: Uint8Array | null
}

const summaryOf = (row: SessionRow): SessionSummary => ({
  sessionId: row.id,
  provider: row.provider ?? undefined,
  audioRetention: row.audio_retention ?? undefined,
  startedAtMs: row.last_sequence === 0 ? undefined : row.started_at_ms,
  durationMs: row.duration_ms ?? undefined,
  endReason: row.end_reason ?? undefined
})

const eventOf = (
  id: string,
  { pcm, record, sequence }: EventRow,
  expected: number
): Effect.Effect<SessionEvent, StoreError> => {
  const located = (reason: StoreError["reason"], problem: string) =>
    Effect.fail(new StoreError({ reason, message: `Session ${id}, record ${expected}: ${problem}` }))
  if (sequence !== expected) return located({ _tag: "Damaged" }, "it is missing")
  const decoded = LogFormat.decode(Result.getOrUndefined(parseJson(record)))
  if (Result.isFailure(decoded)) return located(decoded.failure.reason, decoded.failure.message)
  const event = decoded.success
  if (pcm == null || !("chunk" in event)) return Effect.succeed(event)
  if (pcm.length !== event.chunk.byteLength) {
    return located({ _tag: "Damaged" }, "its audio is not byteLength bytes long")
  }
  return Effect.succeed({
    ...event,
    chunk: { ...event.chunk, data: new Uint8Array(pcm.buffer, pcm.byteOffset, pcm.length) }
  })
}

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

  const noWriter = Effect.map(
    Clock.currentTimeMillis,
    (now) => sql`(writer IS NULL OR writer_seen_at_ms < ${now - goneAfterMs})`
  )

  const find = Effect.fnUntraced(function* (id: string) {
    yield* Contract.checkId(id)
    const [row] = yield* persistently(sql<SessionRow>`SELECT * FROM duplex_sessions WHERE id = ${id}`)
    return row ?? (yield* Contract.notFound(id))
  })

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

  const list = (all: boolean) =>
    Stream.paginate(sql`1 = 1`, (before) =>
      Effect.map(
        persistently(
          sql<SessionRow>`SELECT * FROM duplex_sessions WHERE ${before} ${all ? sql`` : sql`AND end_reason IS NULL`} ORDER BY started_at_ms DESC, id DESC LIMIT ${pageSize}`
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

  const read: EventStore["Service"]["read"] = (id, options) => {
    const columns = options?.pcm === false ? sql`sequence, record` : sql`sequence, record, pcm`
    const page = (after: number, size: number) =>
      persistently(
        sql<EventRow>`SELECT ${columns} FROM duplex_events WHERE session_id = ${id} AND sequence > ${after} ORDER BY sequence LIMIT ${size}`
      )
    const from = Math.min(options?.afterSequence ?? 0, 2 ** 31 - 1)
    const events = Stream.paginate(from, (after) =>
      Effect.flatMap(page(after, pageSize), (rows) =>
        Effect.map(
          Effect.forEach(rows, (row, index) => eventOf(id, row, after + 1 + index)),
          (found) => [found, rows.length < pageSize ? Option.none() : Option.some(after + pageSize)] as const
        )
      )
    )
    return Stream.unwrap(Effect.as(find(id), events))
  }

  return EventStore.of({
    read,
    list: list(true),
    unended: list(false),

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
            options?.unlessAlive === true ? noWriter : Effect.succeed(sql`COALESCE(writer, '') <> ${writer}`),
            (free) =>
              persistently(sql`UPDATE duplex_sessions SET epoch = epoch + 1, writer = ${writer}, writer_seen_at_ms = ${now}
              WHERE id = ${id} AND end_reason IS NULL AND ${free}`)
          ),
        (row) => (row.end_reason === null ? Contract.writerAlive(id) : Contract.ended(id))
      ),

    remove: Effect.fnUntraced(function* (id) {
      yield* find(id)
      const gone = sql`DELETE FROM duplex_sessions WHERE id = ${id} AND (end_reason IS NOT NULL OR ${yield* noWriter})`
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
  })
})

/** It makes its tables, whose names start with `duplex_`, and migrates them. */
export const layer: Layer.Layer<EventStore, StoreError, SqlClient.SqlClient> = Layer.effect(EventStore, make)
