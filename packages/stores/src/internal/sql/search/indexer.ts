/**
 * Keeps `duplex_index` current. Sessions are indexed when a query reaches them, so a live call never waits for it.
 */
import { Effect, Semaphore } from "effect"
import type { StoreError } from "effect-duplex/protocol"
import type { SqlClient } from "effect/sql"
import { textBytesOf } from "#common/text"
import { type Facts, withNotes } from "#history/search/facts"
import { persistently } from "../errors.ts"
import { jsonRows, makeFactsReader, type Waiting } from "./facts.ts"
import { migrateIndex, newTicket, startOf } from "../indexSchema.ts"
import { keysOf, linesOf, notedOf } from "./keys.ts"
import { readNotes } from "../notes.ts"
import { hasTable } from "../schema.ts"

/** How many sessions that are older than the index get their row in one transaction. */
const backlogStep = 5000

/** About how many characters of words and summaries one statement stores. Their keys take a few times as much. */
const maxStoredLength = 200_000

interface Read {
  readonly row: Waiting
  readonly facts: Facts
}

export type Indexer = ReturnType<typeof makeIndexer>

export const makeIndexer = (sql: SqlClient.SqlClient, isPostgres: boolean) => {
  const reader = makeFactsReader(sql, isPostgres)
  const turns = Semaphore.makeUnsafe(1)
  const lock = (clause: string) => sql.literal(isPostgres ? clause : "")
  let isMigrated = false
  let isComplete = false
  let hasWarned = false

  /** A query is right without the index, so a read-only connection or a full disk only makes it slower. */
  const ifPossible = (write: Effect.Effect<void, StoreError>) =>
    Effect.catch(write, ({ message }) => {
      if (hasWarned) return Effect.void
      hasWarned = true
      return Effect.annotateLogs(Effect.logWarning("The index could not be written, so searches are slower"), {
        cause: message
      })
    })

  const mayReadNotes = isPostgres
    ? Effect.map(
        sql`SELECT 1 WHERE has_table_privilege(to_regclass('duplex_notes'), 'SELECT')`,
        (rows) => rows.length > 0
      )
    : hasTable(sql, "duplex_notes")

  const migrated = Effect.suspend(() =>
    isMigrated
      ? Effect.void
      : Effect.map(persistently(migrateIndex(sql, isPostgres), 3), () => void (isMigrated = true))
  )

  /** Says whether there was anything to do. */
  const queueBacklog = Effect.gen(function* () {
    const [backlog] = yield* sql<{ after_id: string }>`SELECT after_id FROM duplex_index_backlog`
    if (backlog === undefined) return false
    const next = sql`FROM duplex_sessions AS s WHERE id > ${backlog.after_id}`
    const [last] = yield* sql<{ id: string }>`SELECT id ${next} ORDER BY id LIMIT 1 OFFSET ${backlogStep}`
    yield* sql`INSERT INTO duplex_index (session_id, started_at_ms, ticket)
      SELECT id, ${sql.literal(startOf("s"))}, ${sql.literal(newTicket)} ${next}
      ${last === undefined ? sql`` : sql`AND id <= ${last.id}`} ORDER BY id ${lock("FOR KEY SHARE")} ON CONFLICT DO NOTHING`
    yield* last === undefined
      ? sql`DELETE FROM duplex_index_backlog`
      : sql`UPDATE duplex_index_backlog SET after_id = ${last.id} WHERE after_id = ${backlog.after_id}`
    return true
  })

  const complete = Effect.gen(function* () {
    yield* migrated
    while (yield* persistently(queueBacklog, 3));
    isComplete = true
  })

  const store = (some: ReadonlyArray<Read>) => {
    const given = some.map(({ facts, row }) => {
      const { failed, failedNotes, metadata, notes, problem } = facts.summary
      const summary = JSON.stringify({ failed, failedNotes, metadata, notes, problem })
      const keys = isPostgres ? `{${keysOf(facts).join()}}` : null
      return [row.id, row.ticket, notedOf(facts), linesOf(facts.terms), summary, facts.words, keys]
    })
    if (!isPostgres) {
      return sql`UPDATE duplex_index SET ticket = NULL, noted = given.value ->> 2, terms = given.value ->> 3,
        summary = given.value ->> 4, words = given.value ->> 5
        FROM ${jsonRows(sql, given)} WHERE session_id = given.value ->> 0 AND ticket = CAST(given.value ->> 1 AS REAL)`
    }
    const column = (at: number) => given.map((row) => (row[at] === null ? null : String(row[at])))
    // A row that is locked is being changed or indexed by another, and waiting for it could deadlock.
    return sql`UPDATE duplex_index AS i
      SET ticket = NULL, noted = g.noted, terms = g.terms, summary = g.summary, words = g.words, keys = g.keys::integer[]
      FROM unnest(${column(0)}::text[], ${column(1)}::float8[], ${column(2)}::text[], ${column(3)}::text[],
          ${column(4)}::text[], ${column(5)}::text[], ${column(6)}::text[]) AS g (id, ticket, noted, terms, summary, words, keys),
        LATERAL (SELECT ctid FROM duplex_index WHERE session_id = g.id AND ticket = g.ticket FOR UPDATE SKIP LOCKED) AS own
      WHERE i.ctid = own.ctid`
  }

  const storeEnded = Effect.fnUntraced(function* (all: ReadonlyArray<Read>) {
    const ended = all.filter(({ row }) => row.end_reason !== null && row.ticket !== 0)
    while (ended.length > 0) {
      let length = 0
      const over = ended.findIndex(({ facts }) => (length += textBytesOf(facts)) > maxStoredLength)
      yield* persistently(store(ended.splice(0, over === -1 ? ended.length : over + 1)), 0)
    }
  }, ifPossible)

  return {
    migrated,
    forget: reader.forget,

    /** Whether every session has its row in the index. It makes that so if the connection may write. */
    prepare: Effect.gen(function* () {
      yield* reader.forgetUnused
      if (!isComplete) yield* ifPossible(complete)
      return isComplete
    }),

    /** The current facts of sessions, which it stores for those that have ended. */
    index: Effect.fnUntraced(function* (rows: ReadonlyArray<Waiting>) {
      const ids = rows.map((row) => row.id)
      const notes = isComplete || (yield* persistently(mayReadNotes)) ? yield* readNotes(sql, ids) : undefined
      const all = (yield* reader.read(rows)).map(({ facts, row }) => ({
        row,
        facts: withNotes(facts, notes?.get(row.id) ?? [])
      }))
      yield* storeEnded(all)
      return all.map(({ facts }) => facts)
    }, turns.withPermits(1))
  }
}
