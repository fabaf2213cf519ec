/**
 * Objects that no record refers to. One is listed before it is written, and again when its log is deleted or stripped, so
 * that no crash can leave audio in the bucket of which the database knows nothing.
 */
import { Clock, Effect } from "effect"
import { storeError } from "../../contract.ts"
import type { Sql } from "../dialect.ts"
import { persistently } from "../errors.ts"
import type { Bucket } from "./client.ts"
import { checkPlace } from "./place.ts"

const pageSize = 200

interface Listed {
  readonly object: string
  readonly session_id: string
}

const unlist = (sql: Sql, object: string) =>
  persistently(sql`DELETE FROM duplex_unused_objects WHERE object = ${object}`)

/** Lists a log's objects as due. It must run in the transaction that takes them from its records, with its session locked. */
export const releaseObjects = (sql: Sql, id: string) =>
  sql`INSERT INTO duplex_unused_objects SELECT object, ${id}, 0 FROM (
      SELECT object FROM duplex_events WHERE session_id = ${id} UNION SELECT object FROM duplex_packs WHERE session_id = ${id}
    ) AS used WHERE object IS NOT NULL ON CONFLICT (object) DO NOTHING`

/** Deletes those that are due: one session's, or all. One that is not there stays listed, unless the bucket is the right one. */
export const deleteUnused = Effect.fnUntraced(function* (sql: Sql, bucket: Bucket, id?: string) {
  /** The sessions of which this bucket had something. */
  const found = new Set<string>()
  for (let count = pageSize; count === pageSize;) {
    // Once it is marked, a mover that was slow can no longer put it to use.
    const due = yield* persistently(sql<Listed>`UPDATE duplex_unused_objects SET due_at_ms = 0
      WHERE object IN (SELECT object FROM duplex_unused_objects WHERE due_at_ms <= ${yield* Clock.currentTimeMillis}
        ${id === undefined ? sql`` : sql`AND session_id = ${id}`} LIMIT ${pageSize})
      RETURNING object, session_id`)
    const absent: Array<Listed> = []
    const remove = Effect.fnUntraced(function* (listed: Listed) {
      if (!(yield* bucket.remove(listed.object))) return void absent.push(listed)
      found.add(listed.session_id)
      yield* unlist(sql, listed.object)
    })
    yield* Effect.forEach(due, remove, { concurrency: 4, discard: true })
    if (absent.some(({ session_id }) => !found.has(session_id))) yield* checkPlace(sql, bucket)
    for (const { object } of absent) yield* unlist(sql, object)
    count = due.length
  }
})

/**
 * Deletes what movers were writing for logs that are gone. An object that has not arrived may yet do so, so it stays
 * listed, and this fails.
 */
export const deleteUnfinished = Effect.fnUntraced(function* (sql: Sql, bucket: Bucket, ids: ReadonlyArray<string>) {
  const listed = sql<Listed>`SELECT object, session_id FROM duplex_unused_objects`
  let awaited: string | undefined
  for (const { object, session_id: id } of yield* persistently(listed)) {
    if (!ids.includes(id)) continue
    if (yield* bucket.remove(object)) yield* unlist(sql, object)
    else awaited = id
  }
  if (awaited === undefined) return
  return yield* storeError("Unavailable", `Audio of ${awaited} may be on its way to the bucket, for up to six minutes`)
})
