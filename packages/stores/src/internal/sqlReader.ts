import { Effect, Option, Result, Stream } from "effect"
import type { EventStore, SessionSummary } from "effect-duplex"
import { LogFormat, type SessionEvent, StoreError } from "effect-duplex/protocol"
import type { SqlClient } from "effect/sql"
import { parseJson } from "#common/json"
import * as Contract from "./contract.ts"
import { persistently } from "./sqlErrors.ts"

const pageSize = 500

export interface SessionRow {
  readonly id: string
  readonly epoch: number
  readonly writer: string | null
  readonly last_sequence: number
  readonly provider: string | null
  readonly audio_retention: SessionSummary["audioRetention"] | null
  readonly started_at_ms: number
  readonly duration_ms: number | null
  readonly end_reason: string | null
}

interface EventRow {
  readonly sequence: number
  readonly record: string
  readonly pcm?: Uint8Array | null
}

const eventOf = (
  id: string,
  { pcm, record, sequence }: EventRow,
  expected: number
): Effect.Effect<SessionEvent, StoreError> => {
  const located = (reason: StoreError["reason"], problem: string) =>
    Effect.fail(new StoreError({ reason, message: `Session ${id}, record ${expected}: ${problem}` }))
  if (sequence !== expected) return located({ _tag: "Damaged" }, "it is missing")
  const decoded = LogFormat.decode(Result.getOrUndefined(parseJson(record)))
  if (Result.isFailure(decoded)) return located(decoded.failure.reason, decoded.failure.message)
  const event = decoded.success
  if (pcm == null || !("chunk" in event)) return Effect.succeed(event)
  if (pcm.length !== event.chunk.byteLength) {
    return located({ _tag: "Damaged" }, "its audio is not byteLength bytes long")
  }
  return Effect.succeed({
    ...event,
    chunk: { ...event.chunk, data: new Uint8Array(pcm.buffer, pcm.byteOffset, pcm.length) }
  })
}

/** Reads the row of a session, and its records. */
export const makeReader = (sql: SqlClient.SqlClient) => {
  const find = Effect.fnUntraced(function* (id: string) {
    yield* Contract.checkId(id)
    const [row] = yield* persistently(sql<SessionRow>`SELECT * FROM duplex_sessions WHERE id = ${id}`)
    return row ?? (yield* Contract.notFound(id))
  })

  const read: EventStore["Service"]["read"] = (id, options) => {
    const columns = options?.pcm === false ? sql`sequence, record` : sql`sequence, record, pcm`
    const page = (after: number, size: number) =>
      persistently(
        sql<EventRow>`SELECT ${columns} FROM duplex_events WHERE session_id = ${id} AND sequence > ${after} ORDER BY sequence LIMIT ${size}`
      )
    const from = Math.min(options?.afterSequence ?? 0, 2 ** 31 - 1)
    const events = Stream.paginate(from, (after) =>
      Effect.flatMap(page(after, pageSize), (rows) =>
        Effect.map(
          Effect.forEach(rows, (row, index) => eventOf(id, row, after + 1 + index)),
          (found) => [found, rows.length < pageSize ? Option.none() : Option.some(after + pageSize)] as const
        )
      )
    )
    return Stream.unwrap(Effect.as(find(id), events))
  }

  return { find, read }
}
