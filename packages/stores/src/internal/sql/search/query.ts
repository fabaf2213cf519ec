/**
 * A page of matches is those of the index, together with those among the sessions that still wait for it.
 */
import { Effect } from "effect"
import type { SessionQuery, SessionSummary } from "#harness"
import { newestFirst } from "#history/search/model"
import { conditionsOf, hasField, matches } from "#history/search/facts"
import { pageOf, type Query } from "#history/search/paging"
import type { Sql } from "../dialect.ts"
import { persistently } from "../errors.ts"
import type { SessionRow } from "../reader.ts"
import { type makeIndexer, ticketOfSession } from "./indexer.ts"
import { makeMatcher, type Range, within } from "./matches.ts"

/** How many waiting sessions are read together. */
const maxBatch = 200

export const makeQuery = (sql: Sql, indexer: ReturnType<typeof makeIndexer>): Query => {
  const indexed = makeMatcher(sql)

  /** The newest sessions that have a ticket in either table. Those with one in the index have all ended. */
  const waiting = (range: Range, needsEnd: boolean, limit: number) => {
    const newest = (table: string, id: string, only: string) => sql`SELECT * FROM (
      SELECT ${sql(id)} AS id FROM ${sql(table)} WHERE ticket IS NOT NULL ${sql.literal(only)}
        AND ${within(sql, "started_at_ms", id, range)} ORDER BY started_at_ms DESC, ${sql(id)} DESC LIMIT ${limit}) AS newest`
    const select = sql<SessionRow & { due: number }>`SELECT s.*, ${sql.literal(ticketOfSession)} AS due
      FROM duplex_sessions AS s WHERE id IN (
        ${newest("duplex_sessions", "id", needsEnd ? "AND end_reason IS NOT NULL" : "")}
        UNION ${newest("duplex_index", "session_id", "")}
      ) ORDER BY started_at_ms DESC, id DESC LIMIT ${limit}`
    return Effect.map(persistently(select.unprepared), (rows) => rows.map((row) => ({ ...row, ticket: row.due })))
  }

  return Effect.fnUntraced(function* (query: SessionQuery) {
    const conditions = conditionsOf(query)
    const wanted = query.limit + 1
    yield* indexer.forgetUnused
    const needsEnd = (query.endReason ?? query.awaitsNote) !== undefined
    const found: Array<SessionSummary> = []

    // Waiting sessions are read before the index, so one that another process indexes meanwhile is never missed.
    const seen = new Set<string>()
    let { after } = query
    for (let size = Math.min(wanted, maxBatch); found.length < wanted; size = maxBatch) {
      const rows = yield* waiting({ ...conditions, after }, needsEnd, size)
      const last = rows.at(-1)
      if (last === undefined) break
      const unseen = rows.filter((row) => !seen.has(row.id))
      for (const row of unseen) seen.add(row.id)
      for (const facts of yield* indexer.index(unseen)) if (matches(facts, conditions)) found.push(facts.summary)
      if (rows.length < size) break
      after = { sessionId: last.id, startedAtMs: last.started_at_ms }
    }

    // What the index says of a session that was just read may be out of date.
    after = query.after
    const known = new Set(found.map((summary) => summary.sessionId))
    for (let count = 0; count < wanted;) {
      const some = yield* indexed(conditions, { ...conditions, after }, wanted)
      const sure = some.filter((summary) => conditions.fields.every((field) => hasField(summary, field)))
      found.push(...sure.filter(({ sessionId }) => !seen.has(sessionId)))
      count += sure.filter(({ sessionId }) => !seen.has(sessionId) || known.has(sessionId)).length
      const last = some[wanted - 1]
      if (last === undefined) break
      after = { sessionId: last.sessionId, startedAtMs: last.startedAtMs ?? 0 }
    }
    return pageOf(found.toSorted(newestFirst), query.limit)
  })
}
