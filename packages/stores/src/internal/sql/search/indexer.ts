/**
 * Keeps `duplex_index` current. Sessions are indexed when a query reaches them, so a live call never waits for it.
 */
import { Array as Arr, Effect, Semaphore } from "effect"
import { textBytesOf } from "#common/text"
import { type Facts, withNotes } from "#history/search/facts"
import { warnOnce } from "../../contract.ts"
import { isPostgres, jsonRows, rowLock, type Sql } from "../dialect.ts"
import { persistently } from "../errors.ts"
import { readNotes } from "../notes.ts"
import type { SessionRow } from "../reader.ts"
import { upTo } from "../rows.ts"
import { makeFactsReader } from "./facts.ts"
import { keysOf, linesOf, notedOf } from "./keys.ts"

/** About how many characters of words and summaries one statement stores. Their keys take a few times as much. */
const maxStoredLength = 200_000

/** The ticket of the session `s`. 0.2.0 kept it in the index, where it stays until the session is indexed. */
export const ticketOfSession = "COALESCE(s.ticket, (SELECT ticket FROM duplex_index WHERE session_id = s.id))"

interface Indexed {
  readonly row: SessionRow
  readonly facts: Facts
}

export const makeIndexer = (sql: Sql) => {
  const reader = makeFactsReader(sql)
  const warnOfWrite = warnOnce("The index could not be written, so searches are slower")

  const entryOf = ({ facts, row }: Indexed) => {
    const { failed, failedNotes, metadata, notes, problem } = facts.summary
    return {
      session_id: row.id,
      started_at_ms: row.started_at_ms,
      noted: notedOf(facts),
      terms: linesOf(facts.terms),
      summary: JSON.stringify({ failed, failedNotes, metadata, notes, problem }),
      words: facts.words,
      ...(isPostgres(sql) && { keys: sql`${`{${keysOf(facts).join()}}`}::text::integer[]` })
    }
  }

  const store = Effect.fnUntraced(function* (some: ReadonlyArray<Indexed>) {
    const tickets = some.map(({ row }) => [row.id, row.ticket])
    // A row that is locked is being changed or indexed by another, and waiting for it could deadlock.
    const taken = yield* sql<{ id: string }>`UPDATE duplex_sessions SET ticket = NULL WHERE id IN (
      SELECT (SELECT s.id FROM duplex_sessions AS s WHERE s.id = (given.value ->> 0)
        AND ${sql.literal(ticketOfSession)} = CAST(given.value ->> 1 AS DOUBLE PRECISION) ${rowLock(sql, "FOR NO KEY UPDATE SKIP LOCKED")})
      FROM ${jsonRows(sql, tickets)}) RETURNING id`
    const ids = taken.map(({ id }) => id)
    const entries = some.filter(({ row }) => ids.includes(row.id)).map(entryOf)
    if (!Arr.isArrayNonEmpty(entries)) return
    yield* sql`DELETE FROM duplex_index WHERE ${sql.in("session_id", ids)}`
    yield* sql`INSERT INTO duplex_index ${sql.insert(entries)}`
  }, sql.withTransaction)

  /** A query is right without this, so a read-only connection or a full disk only makes it slower. */
  const storeEnded = Effect.fnUntraced(function* (all: ReadonlyArray<Indexed>) {
    const ended = all.filter(({ row }) => row.end_reason !== null)
    while (ended.length > 0) {
      const { length } = upTo(ended, maxStoredLength, ({ facts }) => textBytesOf(facts))
      yield* persistently(store(ended.splice(0, length)), 0)
    }
  }, Effect.catch(warnOfWrite))

  /** The current facts of sessions, which it stores for those that have ended. */
  const index = Effect.fnUntraced(function* (rows: ReadonlyArray<SessionRow>) {
    const notes = yield* readNotes(sql, rows)
    const all = (yield* reader.read(rows)).map(({ facts, row }) => ({ row, facts: withNotes(facts, notes(row.id)) }))
    yield* storeEnded(all)
    return all.map(({ facts }) => facts)
  }, Semaphore.makeUnsafe(1).withPermits(1))

  return { index, forget: reader.forget, forgetUnused: reader.forgetUnused }
}
