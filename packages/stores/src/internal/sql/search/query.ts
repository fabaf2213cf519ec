/**
 * A page of matches is those of the index, together with those among the sessions that still wait for it.
 */
import { Effect } from "effect"
import type { SessionQuery, SessionSummary } from "#harness"
import type { SqlClient } from "effect/sql"
import { newestFirst } from "#history/search/model"
import { conditionsOf, hasField, matches } from "#history/search/facts"
import { pageOf, type Query } from "#history/search/paging"
import { persistently } from "../errors.ts"
import { summaryOf, type Waiting } from "./facts.ts"
import type { Indexer } from "./indexer.ts"
import { startOf } from "../indexSchema.ts"
import { makeMatcher, type Range, within } from "./matches.ts"

/** How many waiting sessions are read together. */
const maxBatch = 200

const cursorOf = ({ sessionId, startedAtMs = 0 }: SessionSummary) => ({ sessionId, startedAtMs })

export const makeQuery = (sql: SqlClient.SqlClient, isPostgres: boolean, indexer: Indexer): Query => {
  const indexed = makeMatcher(sql, isPostgres)

  const waiting = (range: Range, only: ReturnType<typeof sql.and>, limit: number) =>
    sql<Waiting>`SELECT s.*, i.ticket FROM duplex_index AS i CROSS JOIN ${
      isPostgres
        ? sql`LATERAL (SELECT * FROM duplex_sessions WHERE id = i.session_id OFFSET 0) AS s`
        : sql`duplex_sessions AS s`
    } WHERE s.id = i.session_id AND i.ticket IS NOT NULL AND ${within(sql, "i.started_at_ms", "i.session_id", range)} AND ${only}
      ORDER BY i.started_at_ms DESC, i.session_id DESC LIMIT ${limit}`

  /** For a connection that finds no complete index and cannot make one, every session is waiting. */
  const everything: typeof waiting = (range, only, limit) =>
    sql<Waiting>`SELECT s.*, 0 AS ticket FROM duplex_sessions AS s WHERE ${within(sql, startOf("s"), "id", range)} AND ${only}
      ORDER BY ${sql.literal(startOf("s"))} DESC, id DESC LIMIT ${limit}`

  return Effect.fnUntraced(function* (query: SessionQuery) {
    const conditions = conditionsOf(query)
    const wanted = query.limit + 1
    const hasIndex = yield* indexer.prepare
    const needsEnd = (query.endReason ?? query.awaitsNote) !== undefined
    const only = needsEnd ? sql`s.end_reason IS NOT NULL` : sql`1 = 1`
    const found: Array<SessionSummary> = []

    // Waiting sessions are read before the index, so one that another process indexes meanwhile is never missed.
    const seen = new Set<string>()
    let { after } = query
    for (let size = Math.min(wanted, maxBatch); found.length < wanted; size = maxBatch) {
      const rows = yield* persistently((hasIndex ? waiting : everything)({ ...conditions, after }, only, size))
      const last = rows.at(-1)
      if (last === undefined) break
      const unseen = rows.filter((row) => !seen.has(row.id))
      for (const row of unseen) seen.add(row.id)
      for (const facts of yield* indexer.index(unseen)) if (matches(facts, conditions)) found.push(facts.summary)
      if (rows.length < size) break
      after = cursorOf(summaryOf(last))
    }

    // What the index says of a session that was just read may be out of date.
    after = query.after
    const known = new Set(found.map((summary) => summary.sessionId))
    for (let count = 0; hasIndex && count < wanted;) {
      const some = yield* indexed(conditions, { ...conditions, after }, wanted)
      const sure = some.filter((summary) => conditions.fields.every((field) => hasField(summary, field)))
      found.push(...sure.filter(({ sessionId }) => !seen.has(sessionId)))
      count += sure.filter(({ sessionId }) => !seen.has(sessionId) || known.has(sessionId)).length
      const last = some[wanted - 1]
      if (last === undefined) break
      after = cursorOf(last)
    }
    return pageOf(found.toSorted(newestFirst), query.limit)
  })
}
