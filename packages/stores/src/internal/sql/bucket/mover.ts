/**
 * Moves the audio of ended calls to the bucket, as WAV files. A file is written first, and then one transaction points
 * its records at it and empties their `pcm`. So a log is whole at every moment.
 */
import { Array as Arr, Bytes, Clock, Effect, Result } from "effect"
import { wavHeader } from "#audio/wavHeader"
import { storedLength } from "#protocol/samples"
import { checksumOf } from "../../checksum.ts"
import { jsonRows, type Sql } from "../dialect.ts"
import { persistently } from "../errors.ts"
import { readRows } from "../pages.ts"
import { decodeRow, type EventRow, isUnchanged } from "../pieces.ts"
import { type Bucket, requestMs } from "./client.ts"
import { markPlace } from "./place.ts"
import { deleteUnused } from "./unusedObjects.ts"

/** One step moves about this much. */
const [stepBytes, stepPieces] = [16 * 1024 * 1024, 20_000]

/** A log whose mover is not heard from for this long is left to the next, and its last object is deleted. */
const holdMs = 3 * requestMs.put

const pageSize = 100

/** A row's piece, if it has one that is whole. Any other stays where it is. */
const pieceOf = (row: EventRow) => {
  const { checksum, pcm, sequence } = row
  const event = pcm == null ? undefined : Result.getOrUndefined(decodeRow(row))
  if (pcm == null || event === undefined || !("chunk" in event)) return []
  if (pcm.length !== storedLength(event.chunk) || !isUnchanged(pcm, checksum)) return []
  const side = event.type === "audio.input" ? "caller" : "agent"
  return [{ sequence, pcm, side, format: event.chunk, checksum: checksum ?? checksumOf(pcm) }]
}

type Piece = ReturnType<typeof pieceOf>[number]

const fileOf = ({ format, side }: Piece) => [side, format.law, format.sampleRate, format.channels].join()

/** One pass over the calls that ended at least so long ago. It stops at a failure of the bucket or the database. */
export const moveEnded = Effect.fnUntraced(function* (sql: Sql, bucket: Bucket, endedForMs: number) {
  /** Says whether it took effect. It does not if the log was stripped, deleted or taken by another mover meanwhile. */
  const point = Effect.fnUntraced(function* (id: string, mover: string, object: string, places: Array<Array<number>>) {
    const until = (yield* Clock.currentTimeMillis) + holdMs
    // The session's row comes first, as in a deletion, so that the two cannot deadlock.
    const conditions = [
      sql`UPDATE duplex_sessions SET epoch = epoch WHERE id = ${id} AND COALESCE(audio_retention, '') <> 'metadata' RETURNING id`,
      sql`UPDATE duplex_moves SET held_until_ms = ${until} WHERE session_id = ${id} AND mover = ${mover} RETURNING mover`,
      sql`DELETE FROM duplex_unused_objects WHERE object = ${object} AND due_at_ms > 0 RETURNING object`
    ]
    for (const condition of conditions) if ((yield* condition).length === 0) return false
    yield* sql`UPDATE duplex_events SET pcm = NULL, object = ${object},
        object_from = CAST(value ->> 1 AS INTEGER), checksum = CAST(value ->> 2 AS INTEGER)
      FROM ${jsonRows(sql, places)} WHERE session_id = ${id} AND sequence = CAST(value ->> 0 AS INTEGER)`
    return true
  }, sql.withTransaction)

  const moveFile = Effect.fnUntraced(function* (id: string, mover: string, pieces: Arr.NonEmptyArray<Piece>) {
    const [{ format, sequence: first, side }] = pieces
    // No two tries share a name, so that deleting what one has left cannot harm the next.
    const object = `${id}.${side}.${first}.${crypto.randomUUID().slice(-12)}.wav`
    const size = pieces.reduce((sum, { pcm }) => sum + pcm.length, 0)
    const header = wavHeader(format, size, format.law)
    let end = header.length
    const places = pieces.map(({ checksum, pcm, sequence }) => [sequence, (end += pcm.length) - pcm.length, checksum])
    const list = (atMs: number) =>
      persistently(sql`INSERT INTO duplex_unused_objects VALUES (${object}, ${id}, ${atMs})
        ON CONFLICT (object) DO UPDATE SET due_at_ms = excluded.due_at_ms`)
    yield* list((yield* Clock.currentTimeMillis) + holdMs)
    yield* bucket.put(object, Bytes.concat([header, ...pieces.map(({ pcm }) => pcm), new Uint8Array(size % 2)]))
    yield* markPlace(sql, bucket)
    if (yield* persistently(point(id, mover, object, places))) return true
    // A try whose answer was lost may have taken effect.
    const used = sql`SELECT 1 FROM duplex_events WHERE session_id = ${id} AND sequence = ${first} AND object = ${object}`
    if ((yield* persistently(used)).length > 0) return true
    yield* Effect.andThen(list(0), deleteUnused(sql, bucket, id))
    return false
  })

  /** Says whether it got to the end of the log. */
  const moveFrom = Effect.fnUntraced(function* (id: string, mover: string, from: number) {
    for (let after: number | undefined = from; after !== undefined;) {
      const pieces: Array<Piece> = []
      for (let bytes = 0; after !== undefined && bytes < stepBytes && pieces.length < stepPieces;) {
        const rows: ReadonlyArray<EventRow> = yield* persistently(readRows(sql, id, after, true))
        pieces.push(...rows.flatMap(pieceOf))
        bytes += rows.reduce((sum, { pcm }) => sum + (pcm?.length ?? 0), 0)
        after = rows.at(-1)?.sequence
      }
      for (const file of Object.values(Arr.groupBy(pieces, fileOf))) {
        if (!(yield* moveFile(id, mover, file))) return false
      }
    }
    return true
  })

  const moveLog = Effect.fnUntraced(function* ({ id, last }: { readonly id: string; readonly last: number }) {
    const [now, mover] = [yield* Clock.currentTimeMillis, crypto.randomUUID()]
    const [claim] = yield* persistently(sql<{ through: number }>`
      INSERT INTO duplex_moves SELECT id, 0, ${mover}, ${now + holdMs} FROM duplex_sessions WHERE id = ${id} AND end_reason IS NOT NULL
      ON CONFLICT (session_id) DO UPDATE SET mover = excluded.mover, held_until_ms = excluded.held_until_ms
      WHERE duplex_moves.held_until_ms < ${now} RETURNING through`)
    if (claim === undefined) return
    const letGo = (through: number) =>
      sql`UPDATE duplex_moves SET through = ${through}, held_until_ms = 0 WHERE session_id = ${id} AND mover = ${mover}`
    const isDone = yield* Effect.tapError(moveFrom(id, mover, claim.through), () =>
      Effect.ignore(persistently(letGo(claim.through), 0))
    )
    if (isDone) yield* persistently(letGo(last))
  })

  yield* deleteUnused(sql, bucket)
  for (let after: string | undefined = ""; after !== undefined;) {
    const now = yield* Clock.currentTimeMillis
    const waiting: ReadonlyArray<Parameters<typeof moveLog>[0]> = yield* persistently(sql<(typeof waiting)[number]>`
        SELECT id, last_sequence AS last FROM duplex_sessions LEFT JOIN duplex_moves ON session_id = id
        WHERE id > ${after} AND end_reason IS NOT NULL AND writer_seen_at_ms <= ${now - endedForMs}
          AND COALESCE(audio_retention, '') <> 'metadata' AND COALESCE(through, 0) < last_sequence
          AND COALESCE(held_until_ms, 0) < ${now}
        ORDER BY id LIMIT ${pageSize}`)
    yield* Effect.forEach(waiting, moveLog, { discard: true })
    after = waiting[pageSize - 1]?.id
  }
})
