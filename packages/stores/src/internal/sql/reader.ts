import { Effect, Option, Predicate, Result, Stream } from "effect"
import type { EventStore, SessionSummary } from "#harness"
import { type SessionEvent, StoreError } from "effect-duplex/protocol"
import * as Contract from "../contract.ts"
import { absentBucket } from "./bucket/client.ts"
import type { HeldLog } from "./claims.ts"
import type { Sql } from "./dialect.ts"
import { type Failure, retrying } from "./errors.ts"
import { readPage } from "./pages.ts"
import { decodeRow, type EventRow, withAudio } from "./pieces.ts"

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
  readonly ticket: number | null
}

const damaged = { _tag: "Damaged" } as const

const located = (id: string, sequence: number, reason: StoreError["reason"], problem: string) =>
  new StoreError({ reason, message: `Session ${id}, record ${sequence}: ${problem}` })

const eventOf = (id: string, row: EventRow, expected: number): SessionEvent | StoreError =>
  row.sequence === expected
    ? Result.getOrElse(decodeRow(row), ({ message, reason }) => located(id, expected, reason, message))
    : located(id, expected, damaged, "it is missing")

/** Where a read has got to: after a sequence, or at an error that follows the records already given out. */
type Cursor = number | StoreError
type Step = readonly [ReadonlyArray<SessionEvent>, Option.Option<Cursor>]

/** Reads the row of a session, and its records. `heldLog` gives a log that this process writes. */
export const makeReader = (sql: Sql, bucket = absentBucket, heldLog?: (id: string) => HeldLog | undefined) => {
  /** The readers of a live call wait for as long as the call does. */
  const patiently = <A>(id: string, effect: Effect.Effect<A, Failure>) =>
    retrying(effect, { isAwaited: () => heldLog?.(id)?.isAwaited() === true })

  /** What a failover took from a log of this process is put back first. */
  const rowOf = Effect.fnUntraced(function* (id: string) {
    const select = sql<SessionRow>`SELECT * FROM duplex_sessions WHERE id = ${id}`
    const held = heldLog?.(id)
    const confirmed = held?.confirmed() ?? 0
    let [row] = yield* select
    if (held !== undefined && (row?.last_sequence ?? 0) < confirmed) {
      yield* Effect.catchIf(held.restore, Predicate.isTagged("StoreError"), () => Effect.void)
      ;[row] = yield* select
    }
    return row ?? (yield* Contract.notFound(id))
  })

  const find = (id: string) => Effect.andThen(Contract.checkId(id), patiently(id, rowOf(id)))

  const read: EventStore["Service"]["read"] = (id, options) => {
    const page = (after: number) =>
      patiently(id, readPage(sql, id, after, options?.pcm === false ? undefined : bucket, options?.limit))

    /** `through` is where the log ended when the read began. */
    const step = Effect.fnUntraced(function* (after: Cursor, through: number): Effect.fn.Return<Step, StoreError> {
      if (after instanceof StoreError) return yield* after
      let found = yield* page(after)
      if (found.length === 0 && after < through) {
        // Unless the log has been deleted or the database replaced meanwhile, its last rows are gone.
        if ((yield* find(id)).last_sequence <= after) return [[], Option.none()]
        found = yield* page(after)
        if (found.length === 0) return yield* located(id, after + 1, damaged, "it is missing")
      }
      const events: Array<SessionEvent> = []
      for (const row of found) {
        const event = eventOf(id, row, after + 1 + events.length)
        if (event instanceof StoreError) return [yield* withAudio(events, found, bucket), Option.some(event)]
        events.push(event)
      }
      const last = after + events.length
      return [yield* withAudio(events, found, bucket), last < through ? Option.some(last) : Option.none()]
    })

    const from: Cursor = Math.min(options?.afterSequence ?? 0, 2 ** 31 - 1)
    return Stream.unwrap(
      Effect.map(find(id), (row) => Stream.paginate(from, (after: Cursor) => step(after, row.last_sequence)))
    )
  }

  return { find, read }
}
