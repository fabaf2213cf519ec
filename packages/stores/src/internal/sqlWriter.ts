import { Array as Arr, Clock, Effect } from "effect"
import type { LogWriter } from "effect-duplex"
import { type LogFormat, StoreError } from "effect-duplex/protocol"
import type { SqlClient } from "effect/sql"
import { decodeBase64 } from "#common/base64"
import * as Contract from "./contract.ts"
import { persistently } from "./sqlErrors.ts"

type Batch = ReadonlyArray<LogFormat.StoredEvent>

const noPcm = new Uint8Array()

/** PostgreSQL's text cannot hold a NUL. A record is JSON, which spells it out. */
const plain = (text: string | undefined) => text?.replaceAll("\0", "") ?? null

const rowOf = (event: LogFormat.StoredEvent) => {
  const data = (event.type === "audio.input" || event.type === "audio.output") && event.chunk.data
  const record = JSON.stringify(data ? { ...event, chunk: { ...event.chunk, data: undefined } } : event)
  return { sequence: event.sequence, type: event.type, record, pcm: (data && decodeBase64(data)) || noPcm }
}

/** The writer that holds `claim.writer`, until the scope closes or another takes the session. */
export const makeWriter = Effect.fnUntraced(function* (
  sql: SqlClient.SqlClient,
  isPostgres: boolean,
  claim: { readonly id: string; readonly writer: string; readonly epoch: number; readonly lastSequence: number }
) {
  const { epoch, id, writer } = claim
  const clock = yield* Clock.Clock
  let { lastSequence } = claim
  let open = true
  const owned = Effect.suspend(() => (open ? Effect.void : Effect.fail(Contract.takenOver(id))))
  yield* Effect.addFinalizer(() => {
    open = false
    // If this fails, the claim lapses by itself.
    const release = sql`UPDATE duplex_sessions SET writer = NULL WHERE id = ${id} AND writer = ${writer}`
    return Effect.ignore(Effect.timeout(Effect.interruptible(persistently(release, 0)), "2 seconds"))
  })

  /** Says whether the log was still this writer's, and ended where it thought. */
  const insert = (batch: Batch) => {
    const rows = batch.map(rowOf)
    const { audioRetention, durationMs, endReason, provider, startedAtMs } = Contract.summarize(
      id,
      batch[0],
      batch.at(-1)
    )
    const opening =
      lastSequence > 0
        ? sql``
        : sql`provider = ${plain(provider)}, audio_retention = ${audioRetention ?? null}, started_at_ms = ${startedAtMs},`
    const fence = sql`UPDATE duplex_sessions SET ${opening} last_sequence = ${lastSequence + batch.length}, duration_ms = ${durationMs},
      end_reason = ${plain(endReason)}, writer_seen_at_ms = ${clock.currentTimeMillisUnsafe()}
      WHERE id = ${id} AND epoch = ${epoch} AND writer = ${writer} AND last_sequence = ${lastSequence} RETURNING id`
    if (isPostgres) {
      // One statement, so that a process that freezes holds no lock which would keep its successor out.
      const column = <Key extends keyof (typeof rows)[number]>(key: Key) => rows.map((row) => row[key])
      return Effect.map(
        sql`WITH owned AS (${fence}), added AS (
          INSERT INTO duplex_events (session_id, sequence, type, record, pcm)
          SELECT owned.id, r.sequence, r.type, r.record, NULLIF(r.pcm, '') FROM owned,
            unnest(${column("sequence")}::integer[], ${column("type")}::text[], ${column("record")}::text[], ${column("pcm")}::bytea[]) AS r (sequence, type, record, pcm)
        ) SELECT id FROM owned`,
        (found) => found.length > 0
      )
    }
    return sql.withTransaction(
      Effect.gen(function* () {
        if ((yield* fence).length === 0) return false
        // SQLite takes so many values in one statement.
        for (const part of Arr.chunksOf(rows, 1000)) {
          const values = Arr.map(part, (row) => ({ session_id: id, ...row, pcm: row.pcm === noPcm ? null : row.pcm }))
          yield* sql`INSERT INTO duplex_events ${sql.insert(values)}`
        }
        return true
      })
    )
  }

  const append = Effect.fnUntraced(function* (batch: Batch) {
    for (;;) {
      yield* owned
      const fresh = Contract.unwritten(batch, lastSequence)
      if (fresh instanceof StoreError) return yield* fresh
      if (fresh.length === 0) return
      if (yield* insert(fresh)) return void (lastSequence += fresh.length)
      // Either another has the log, or an earlier try was committed and its answer lost.
      const [row] = yield* sql<{
        last_sequence: number
      }>`SELECT last_sequence FROM duplex_sessions WHERE id = ${id} AND writer = ${writer}`
      if (row === undefined) open = false
      else lastSequence = row.last_sequence
    }
  })

  // A commit is durable already.
  return { epoch, lastSequence, append: (batch) => persistently(append(batch)), flush: owned } satisfies LogWriter
})
