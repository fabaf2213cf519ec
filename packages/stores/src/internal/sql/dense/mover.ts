/**
 * Moves the audio of ended calls to the bucket, an object at a time. The object is written first, and then one transaction
 * puts packs that refer to it in place of the rows that it came from. So a log is whole at every moment.
 */
import { Bytes, Clock, Effect, Result } from "effect"
import type { LogFormat } from "effect-duplex/protocol"
import { parseJson } from "#common/json"
import { storeError, warn } from "../../contract.ts"
import type { Sql } from "../dialect.ts"
import { persistently } from "../errors.ts"
import { type EventRow, readPage } from "../pages.ts"
import { bytesOf, Row } from "../rows.ts"
import { type Bucket, requestMs } from "./bucket.ts"
import { isPackable, pack } from "./packs.ts"
import { squeeze } from "./squeeze.ts"
import { deleteUnused } from "./unusedObjects.ts"

/** About five seconds of a call. It is the least that a read fetches. */
const packBytes = 512 * 1024
const objectBytes = 16 * 1024 * 1024

/** A log whose mover is not heard from for this long is left to the next, and its last object is deleted. */
const holdMs = 3 * requestMs.put

const pageSize = 100

interface Move {
  readonly id: string
  readonly mover: string
  /** All up to here has been moved. */
  readonly through: number
}

/** A fetched record as a `Row`, or `undefined` if it is damaged. */
const storedRow = ({ pcm, record, sequence }: EventRow): Row | undefined => {
  const event = typeof record === "string" ? Result.getOrUndefined(parseJson(record)) : record
  const row = Result.getOrUndefined(Result.try(() => new Row(event as LogFormat.StoredEvent, pcm ?? undefined)))
  if (row?.sequence !== sequence) return undefined
  if (pcm == null) return row
  const isWhole = typeof row.record !== "string" && pcm.length === row.record.chunk.byteLength && pcm.length % 2 === 0
  return isWhole ? row : undefined
}

/** Runs of about `packBytes`. A record that cannot be packed is in none, and stays where it is. */
const runsOf = (rows: ReadonlyArray<Row>) => {
  const runs: Array<Array<Row>> = []
  let room = 0
  for (const row of rows) {
    if (!isPackable(row)) room = 0
    else {
      if (room <= 0) {
        runs.push([])
        room = packBytes
      }
      runs.at(-1)?.push(row)
      room -= bytesOf(row)
    }
  }
  return runs
}

/** One pass over the calls that ended at least so long ago. It stops at a failure of the bucket or the database. */
export const moveEnded = Effect.fnUntraced(function* (sql: Sql, bucket: Bucket, endedForMs: number) {
  /** Pages end where packs do, so an object never takes part of one. */
  const nextRows = Effect.fnUntraced(function* ({ id, through }: Move) {
    const rows: Array<Row> = []
    for (let bytes = 0; bytes < objectBytes;) {
      const page = yield* persistently(readPage(sql, id, through + rows.length, bucket))
      for (const each of page) {
        const [row, expected] = [storedRow(each), through + rows.length + 1]
        if (row?.sequence !== expected) return yield* storeError("Damaged", `Record ${expected} cannot be read`)
        rows.push(row)
        bytes += bytesOf(row)
      }
      if (page.length === 0) break
    }
    return rows
  })

  /** Says whether it took effect. It does not if the log was stripped, deleted or taken by another mover meanwhile. */
  const replace = Effect.fnUntraced(function* (
    { id, mover, through }: Move,
    last: number,
    object: string,
    packs: ReadonlyArray<{ readonly first_sequence: number; readonly last_sequence: number }>
  ) {
    const now = yield* Clock.currentTimeMillis
    // The session's row comes first, as in a deletion, so that the two cannot deadlock.
    const conditions = [
      sql`UPDATE duplex_sessions SET epoch = epoch WHERE id = ${id} AND COALESCE(audio_retention, '') <> 'metadata' RETURNING id`,
      sql`UPDATE duplex_moves SET mover = mover WHERE session_id = ${id} AND mover = ${mover} AND through = ${through} RETURNING mover`,
      sql`DELETE FROM duplex_unused_objects WHERE object = ${object} AND due_at_ms > 0 RETURNING object`
    ]
    for (const condition of conditions) if ((yield* condition).length === 0) return false
    for (const each of packs) {
      const [from, to] = [each.first_sequence, each.last_sequence]
      yield* sql`DELETE FROM duplex_events WHERE session_id = ${id} AND sequence BETWEEN ${from} AND ${to}`
    }
    yield* sql`DELETE FROM duplex_packs WHERE session_id = ${id} AND last_sequence > ${through} AND last_sequence <= ${last}`
    for (const each of packs) yield* sql`INSERT INTO duplex_packs ${sql.insert({ session_id: id, ...each })}`
    yield* sql`UPDATE duplex_moves SET through = ${last}, held_until_ms = ${now + holdMs} WHERE session_id = ${id}`
    return true
  }, sql.withTransaction)

  const moveRows = Effect.fnUntraced(function* (move: Move, rows: ReadonlyArray<Row>) {
    const object = crypto.randomUUID()
    const blocks: Array<Uint8Array> = []
    let size = 0
    const packs = yield* Effect.forEach(
      runsOf(rows),
      Effect.fnUntraced(function* (run) {
        const { pcm, ...rest } = pack(run)
        if (pcm === null) return rest
        const block = yield* squeeze(pcm)
        blocks.push(block)
        return { ...rest, object, object_from: size, object_to: (size += block.length) }
      })
    )
    const dueAtMs = (yield* Clock.currentTimeMillis) + holdMs
    const list = (atMs: number) =>
      persistently(sql`INSERT INTO duplex_unused_objects VALUES (${object}, ${move.id}, ${atMs})
        ON CONFLICT (object) DO UPDATE SET due_at_ms = excluded.due_at_ms`)
    yield* list(dueAtMs)
    if (size > 0) yield* bucket.put(object, Bytes.concat(blocks))
    if (yield* persistently(replace(move, move.through + rows.length, object, packs))) return true
    // A try whose answer was lost may have taken effect.
    const used = sql`SELECT 1 FROM duplex_packs WHERE session_id = ${move.id} AND object = ${object} LIMIT 1`
    if ((yield* persistently(used)).length > 0) return true
    yield* Effect.andThen(list(0), deleteUnused(sql, bucket, move.id))
    return false
  })

  const moveLog = Effect.fnUntraced(function* (id: string) {
    const [now, mover] = [yield* Clock.currentTimeMillis, crypto.randomUUID()]
    const [claim] = yield* persistently(sql<{ through: number }>`
      INSERT INTO duplex_moves SELECT id, 0, ${mover}, ${now + holdMs} FROM duplex_sessions WHERE id = ${id} AND end_reason IS NOT NULL
      ON CONFLICT (session_id) DO UPDATE SET mover = excluded.mover, held_until_ms = excluded.held_until_ms
      WHERE duplex_moves.held_until_ms < ${now} RETURNING through`)
    if (claim === undefined) return
    const letGo = sql`UPDATE duplex_moves SET held_until_ms = 0 WHERE session_id = ${id} AND mover = ${mover}`
    yield* Effect.gen(function* () {
      for (let { through } = claim; ;) {
        const rows = yield* nextRows({ id, mover, through })
        if (rows.length === 0 || !(yield* moveRows({ id, mover, through }, rows))) return
        through += rows.length
      }
    }).pipe(
      Effect.catchReason("StoreError", "Damaged", (_, error) =>
        warn("A damaged call's audio was not moved", error, { sessionId: id })
      ),
      Effect.tapError(() => Effect.ignore(persistently(letGo, 0)))
    )
  })

  yield* deleteUnused(sql, bucket)
  for (let after: string | undefined = ""; after !== undefined;) {
    const now = yield* Clock.currentTimeMillis
    const waiting: ReadonlyArray<{ readonly id: string }> = yield* persistently(sql<{ id: string }>`
        SELECT id FROM duplex_sessions LEFT JOIN duplex_moves ON session_id = id
        WHERE id > ${after} AND end_reason IS NOT NULL AND writer_seen_at_ms <= ${now - endedForMs}
          AND COALESCE(audio_retention, '') <> 'metadata' AND COALESCE(through, 0) < last_sequence
          AND COALESCE(held_until_ms, 0) < ${now}
        ORDER BY id LIMIT ${pageSize}`)
    yield* Effect.forEach(waiting, ({ id }) => moveLog(id), { discard: true })
    after = waiting[pageSize - 1]?.id
  }
})
