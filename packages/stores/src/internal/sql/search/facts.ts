/**
 * The facts of sessions, from their rows. Audio records are counted, and never fetched.
 */
import { Clock, Effect, Predicate, Result } from "effect"
import type { SessionSummary } from "#harness"
import { isFailure } from "#history/failed"
import { conditionsOf, type Facts, makeFacts } from "#history/search/facts"
import { isPostgres, jsonRows, type Sql } from "../dialect.ts"
import { readPage } from "../pages.ts"
import { decodeRow, type EventRow } from "../pieces.ts"
import { persistently } from "../errors.ts"
import type { SessionRow } from "../reader.ts"

/** How many records one statement covers. */
const maxRecords = 5000

/** How many bytes of one log it fetches. PostgreSQL's driver refuses a row of over 16 MiB, and escapes can double them. */
const maxSpanBytes = 4 * 1024 * 1024

/** How many unended calls keep their fold between queries, and for how long after the last. */
const maxKept = 5000
const keptForMs = 5 * 60_000

/** What `duplex_sessions` says, which is current even where a log is damaged or was stripped since it was indexed. */
export const summaryOf = (row: SessionRow): SessionSummary => ({
  sessionId: row.id,
  provider: row.provider ?? undefined,
  audioRetention: row.audio_retention ?? undefined,
  startedAtMs: row.last_sequence === 0 ? undefined : row.started_at_ms,
  durationMs: row.duration_ms ?? undefined,
  endReason: row.end_reason ?? undefined,
  ...(row.end_reason !== null && isFailure(row.end_reason) && { failed: true })
})

/** A damaged log may lack the records that its row was made from. */
const withRow = ({ summary, terms, words }: Facts, row: SessionRow): Facts => {
  const { endReason, provider } = summaryOf(row)
  const more = summary.problem === undefined ? [] : conditionsOf({ endReason, provider }).all
  return { summary: { ...summary, ...summaryOf(row) }, terms: [...terms, ...more], words }
}

/** The fold of one log so far. It goes on past damage, so that the rest can still be found, and erased. */
class Reading {
  readonly id: string
  readonly ticket: number | null
  readonly #fold: ReturnType<typeof makeFacts>
  #facts: Facts | undefined
  #problem: string | undefined
  sequence = 0
  usedAtMs = 0
  isDeleted = false

  constructor({ id, ticket }: SessionRow) {
    this.id = id
    this.ticket = ticket
    this.#fold = makeFacts(id)
  }

  /** Takes the records up to `through`, of which the database has `count`. */
  add(through: number, count: number, rows: ReadonlyArray<EventRow>): void {
    const missing = through - this.sequence - count
    if (missing > 0) this.#report(`records ${this.sequence + 1} to ${through}: it is missing ${missing} of them`)
    for (const row of rows.toSorted((a, b) => a.sequence - b.sequence)) {
      const decoded = decodeRow(row)
      if (Result.isFailure(decoded)) this.#report(`record ${row.sequence}: ${decoded.failure.message}`)
      else this.#fold.add(decoded.success)
      this.#facts = undefined
    }
    this.sequence = through
  }

  facts(): Facts {
    return (this.#facts ??= this.#fold.snapshot(this.#problem))
  }

  #report(problem: string): void {
    this.#problem ??= `Session ${this.id}, ${problem}`
    this.#facts = undefined
  }
}

interface Span {
  readonly reading: Reading
  readonly after: number
  readonly through: number
}

/** What is unread of each log, in groups of up to `maxRecords`. */
const spansOf = (logs: ReadonlyArray<readonly [SessionRow, Reading]>) => {
  const groups: Array<Array<Span>> = []
  let room = 0
  for (const [row, reading] of logs) {
    for (let after = reading.sequence; after < row.last_sequence;) {
      if (room === 0) {
        groups.push([])
        room = maxRecords
      }
      const through = Math.min(row.last_sequence, after + room)
      groups.at(-1)?.push({ reading, after, through })
      room -= through - after
      after = through
    }
  }
  return groups
}

/** Only one `read` may run at a time. */
export const makeFactsReader = (sql: Sql) => {
  const kept = new Map<string, Reading>()
  const inSpan = sql`FROM duplex_events WHERE session_id = (given.value ->> 0)
    AND sequence > CAST(given.value ->> 1 AS INTEGER) AND sequence <= CAST(given.value ->> 2 AS INTEGER)`
  const asJson = isPostgres(sql)
    ? sql`CAST(json_agg(json_build_object('sequence', sequence, 'record', record)) AS TEXT)`
    : sql`json_group_array(json_object('sequence', sequence, 'record', CAST(record AS TEXT)))`

  const size = isPostgres(sql) ? sql`octet_length(record)` : sql`length(record)`
  const isSaid = sql`type NOT IN ('audio.input', 'audio.output')`

  /** For a span that is large, or not all in `duplex_events`. */
  const readInPages = Effect.fnUntraced(function* ({ reading, through }: Span) {
    while (reading.sequence < through) {
      const page = yield* persistently(readPage(sql, reading.id, reading.sequence, undefined))
      const rows = page.filter((row) => row.sequence <= through)
      const said = rows.filter(({ record }) => !Predicate.hasProperty(record, "chunk"))
      reading.add(rows.at(-1)?.sequence ?? through, rows.length, said)
    }
  })

  const readSpans = Effect.fnUntraced(function* (spans: ReadonlyArray<Span>) {
    const given = spans.map(({ after, reading, through }) => [reading.id, after, through])
    const rows = yield* persistently(
      sql<{ id: string | null; count: number; records: string | null }>`SELECT
        (SELECT id FROM duplex_sessions WHERE id = (given.value ->> 0)) AS id,
        (SELECT CAST(COUNT(*) AS INTEGER) ${inSpan}) AS count,
        CASE WHEN (SELECT SUM(${size}) ${inSpan} AND ${isSaid}) > ${maxSpanBytes} THEN ''
          ELSE (SELECT ${asJson} ${inSpan} AND ${isSaid}) END AS records
        FROM ${jsonRows(sql, given)}`
    )
    const found = new Map(rows.map((row) => [row.id, row]))
    for (const span of spans) {
      const { after, reading, through } = span
      const row = found.get(reading.id)
      if (row === undefined) reading.isDeleted = true
      else if (row.records === "" || row.count < through - after) yield* readInPages(span)
      else reading.add(through, row.count, JSON.parse(row.records ?? "[]"))
    }
  })

  return {
    /** The facts of each log that still exists. Of an unended one it reads only what was added since the last time. */
    read: Effect.fnUntraced(function* (rows: ReadonlyArray<SessionRow>) {
      const now = yield* Clock.currentTimeMillis
      const logs = rows.map((row) => {
        const known = kept.get(row.id)
        const reading = known?.ticket === row.ticket && !known.isDeleted ? known : new Reading(row)
        reading.usedAtMs = now
        kept.delete(row.id)
        if (row.end_reason === null && kept.size < maxKept) kept.set(row.id, reading)
        return [row, reading] as const
      })
      yield* Effect.forEach(spansOf(logs), readSpans, { discard: true })
      return logs.flatMap(([row, reading]) =>
        reading.isDeleted ? [] : [{ row, facts: withRow(reading.facts(), row) }]
      )
    }),
    forget: (id: string): void => void kept.delete(id),
    forgetUnused: Effect.map(Clock.currentTimeMillis, (now) => {
      for (const [id, { usedAtMs }] of kept) if (usedAtMs < now - keptForMs) kept.delete(id)
    })
  }
}
