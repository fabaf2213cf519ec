/**
 * The statements that find matches among the sessions that have been indexed.
 */
import { Effect } from "effect"
import type { SessionQuery, SessionSummary } from "#harness"
import type { Statement } from "effect/sql"
import { type Conditions, manyFields } from "#history/search/facts"
import { isPostgres, type Sql } from "../dialect.ts"
import { persistently } from "../errors.ts"
import { summaryOf } from "./facts.ts"
import { isNoted, keysFor, linesOf } from "./keys.ts"
import type { SessionRow } from "../reader.ts"

/** How many of the newest sessions PostgreSQL tries in order, before it asks the index of keys. */
const triedInOrder = 500

export interface Range extends Pick<Conditions, "sinceMs" | "untilMs"> {
  readonly after: SessionQuery["after"]
}

/** The condition that a start and an id are within a range. */
export const within = (sql: Sql, start: string, id: string, { after, sinceMs, untilMs }: Range) => {
  const [at, key] = [sql.literal(start), sql.literal(id)]
  // An id is ASCII, but a cursor may hold anything, and PostgreSQL's text cannot hold a NUL.
  const afterId = after?.sessionId.replaceAll("\0", "\u0001")
  return sql.and([
    sql`1 = 1`,
    ...(sinceMs === -Infinity ? [] : [sql`${at} >= ${sinceMs}`]),
    ...(untilMs === Infinity ? [] : [sql`${at} < ${untilMs}`]),
    ...(after === undefined ? [] : [sql`(${at}, ${key}) < (${after.startedAtMs}, ${afterId})`])
  ])
}

export const makeMatcher = (sql: Sql) => {
  const newestFirst = sql`ORDER BY started_at_ms DESC, session_id DESC`
  const position = (column: string, text: string) =>
    sql`${sql.literal(isPostgres(sql) ? "strpos" : "instr")}(${sql.literal(column)}, ${text})`

  const meets = ({ all, fields, none, text }: Conditions) =>
    sql.and([
      sql`terms IS NOT NULL`,
      ...all.map((term) => sql`${position("terms", linesOf([term]))} > 0`),
      ...fields.map(({ term }) =>
        sql.or([term, manyFields].map((each) => sql`${position("terms", linesOf([each]))} > 0`))
      ),
      ...none.map((term) => sql`${position("terms", linesOf([term]))} = 0`),
      ...(text === "" ? [] : [sql`${position("words", text)} > 0`])
    ])

  /** The first matches among rows that come in order. Each gets its session's row by one look-up, whatever the statistics. */
  const firstOf = Effect.fnUntraced(function* (rows: Statement.Fragment, conditions: Conditions, limit: number) {
    const session = isPostgres(sql)
      ? sql`LATERAL (SELECT * FROM duplex_sessions WHERE id = page.session_id OFFSET 0) AS s`
      : sql`duplex_sessions AS s ON s.id = page.session_id`
    const found = yield* sql<SessionRow & { summary: string }>`SELECT s.*, page.summary FROM (
        SELECT session_id, started_at_ms, summary FROM ${rows} WHERE ${meets(conditions)} ${newestFirst} LIMIT ${limit}
      ) AS page CROSS JOIN ${session} ORDER BY page.started_at_ms DESC, page.session_id DESC`.unprepared
    return found.map((row): SessionSummary => ({ ...summaryOf(row), ...JSON.parse(row.summary) }))
  })

  /** The values of `noted` that lack a note. It skips through the index from each distinct value to the next. */
  const notedWithout = (term: string) =>
    sql<{ noted: string }>`WITH RECURSIVE found (noted) AS (
        SELECT (SELECT noted FROM duplex_index WHERE noted IS NOT NULL ORDER BY noted LIMIT 1)
        UNION ALL SELECT (SELECT noted FROM duplex_index WHERE noted > found.noted ORDER BY noted LIMIT 1)
          FROM found WHERE found.noted IS NOT NULL
      ) SELECT noted FROM found WHERE ${position("noted", linesOf([term]))} = 0`

  /** The newest matches in a range, by the facts that were last stored. One with `manyFields` may lack the fields. */
  return Effect.fnUntraced(
    function* (conditions: Conditions, range: Range, limit: number) {
      const inRange = within(sql, "started_at_ms", "session_id", range)
      const awaited = conditions.none.find(isNoted)
      const groups = awaited === undefined ? undefined : (yield* notedWithout(awaited)).map((row) => row.noted)
      if (groups?.length === 0) return []
      const inGroups = groups === undefined ? sql`1 = 1` : sql.in("noted", groups)
      const { all, fields } = conditions
      const keysWith = (terms: ReadonlyArray<string>) => keysFor({ ...conditions, all: [...all, ...terms] })
      const keys = keysWith(fields.map(({ term }) => term))
      const hasKeys = sql.or(
        [keys, ...(fields.length > 0 ? [keysWith([manyFields])] : [])].map((some) => sql`keys @> ${some}::integer[]`)
      )
      if (!isPostgres(sql) || keys.length === 0) {
        return yield* firstOf(
          sql`(SELECT * FROM duplex_index WHERE ${inRange} AND ${inGroups}) AS i`,
          conditions,
          limit
        )
      }

      // The planner cannot know whether a filter is common, and either plan is slow for the other kind. A common one
      // fills its page from the newest sessions. For the rest, an index gives candidates, which are checked in order.
      const newest = sql`(SELECT * FROM duplex_index WHERE terms IS NOT NULL AND ${inRange} ${newestFirst}
      LIMIT ${triedInOrder + limit}) AS i`
      const common = yield* firstOf(newest, conditions, limit)
      if (common.length === limit) return common
      // `+ 0` keeps the planner from using the index on `started_at_ms` to find the candidates.
      const candidates = sql`(SELECT c.session_id, c.started_at_ms, i.terms, i.words, i.summary
      FROM (SELECT ctid, session_id, started_at_ms + 0 AS started_at_ms FROM duplex_index
        WHERE ${groups === undefined ? hasKeys : inGroups}
          AND ${within(sql, "started_at_ms + 0", "session_id", range)} ORDER BY 3 DESC, 2 DESC OFFSET 0) AS c,
        LATERAL (SELECT terms, words, summary FROM duplex_index WHERE ctid = c.ctid OFFSET 0) AS i) AS i`
      // The planner does not count what it costs to fetch each row's keys in a scan of the table.
      const settings = sql`SELECT set_config('enable_seqscan', 'off', true), set_config('jit', 'off', true)`
      return yield* sql.withTransaction(Effect.andThen(settings, firstOf(candidates, conditions, limit)))
    },
    (find) => persistently(find)
  )
}
