import { Clock, Effect, Semaphore } from "effect"
import type { LogWriter, SessionSummary } from "#harness"
import { type LogFormat, StoreError } from "effect-duplex/protocol"
import { PersistenceTimeout } from "#harness/base/limits"
import { summarize } from "#history/search/model"
import * as Contract from "../contract.ts"
import { isPackable, packedRecords } from "./dense/packs.ts"
import type { HeldLog } from "./claims.ts"
import { isPostgres, type Sql } from "./dialect.ts"
import { type Failure, once, persistently, retrying } from "./errors.ts"
import { firstPart, Row } from "./rows.ts"
import type { SharedWrites } from "./sharedWrites.ts"
import { type Claim, insertRows, insertSession, serverOf } from "./statements.ts"
import { Tail } from "./tail.ts"

/**
 * A live session's first try gets under half of its `persistenceTimeout`, which leaves time for a second one. A shorter
 * deadline would give up on writes that are slow and yet keep up.
 */
const deadlineFor = (timeoutMs: number) => Math.min(0.4 * timeoutMs, 5000)

/** Says once why a session is waiting, as its own error can only say that the time ran out. */
export const warnOfWait = (sessionId: string) =>
  Contract.warnOnce("A session is waiting for the database", { sessionId })

/** The writer that holds `claim.writer`, until the scope closes or another takes the session. */
export const makeWriter = Effect.fnUntraced(function* (sql: Sql, claim: Claim, share: SharedWrites | undefined) {
  const { epoch, id, writer } = claim
  /** The last sequence that the database has confirmed, and the server that did. */
  let { lastSequence: confirmed, server } = claim
  let opening: SessionSummary | undefined
  let open = true
  let isAwaited = claim.resumes
  const tail = new Tail()
  const writing = Semaphore.makeUnsafe(1)

  const owned = Effect.suspend(() => (open ? Effect.void : Effect.fail(Contract.takenOver(id))))
  const fencedOff = Effect.suspend(() => ((open = false), Effect.fail(Contract.takenOver(id))))
  // If this fails, the claim lapses by itself.
  const release = Effect.ignore(
    once(sql`UPDATE duplex_sessions SET writer = NULL WHERE id = ${id} AND writer = ${writer}`)
  )
  yield* Effect.addFinalizer(() => {
    open = isAwaited = false
    return Effect.timeoutOption(release, "2 seconds")
  })

  const lost = (stored: number) =>
    Contract.storeError("Damaged", `The database has lost records ${stored + 1} to ${confirmed} of the session ${id}`)

  /** Where the log ends in the database. A claim that a failover has undone is made again. */
  const locate: Effect.Effect<number, Failure> = Effect.gen(function* () {
    const now = yield* Clock.currentTimeMillis
    // A write, so that what it finds has reached a synchronous standby. A cancelled commit may not have.
    const [row] = yield* sql<{ last_sequence: number }>`UPDATE duplex_sessions
      SET writer = ${writer}, epoch = ${epoch}, writer_seen_at_ms = ${now}
      WHERE id = ${id} AND (writer = ${writer} OR (epoch < ${epoch} AND last_sequence = ${claim.lastSequence} AND end_reason IS NULL))
      RETURNING last_sequence`
    if (row !== undefined) return row.last_sequence
    const [found] = yield* sql<{ server: string; epoch: number | null; last_sequence: number | null }>`
      SELECT ${serverOf(sql)}, epoch, last_sequence FROM (SELECT 1) AS one LEFT JOIN duplex_sessions ON id = ${id}`
    if (found?.epoch != null) {
      const stored = found.last_sequence ?? 0
      return yield* found.epoch < epoch && stored < claim.lastSequence ? lost(stored) : fencedOff
    }
    // A row that is missing from the server that had it was deleted, and must stay so.
    if (found?.server === server) return yield* fencedOff
    if (!open || epoch > 1 || (confirmed > 0 && tail.after(0).length === 0)) return yield* lost(0)
    yield* insertSession(sql, id, writer)
    return yield* locate
  })

  /**
   * Writes again any confirmed rows that the database has lost, and then `fresh`. `from` is where the log is thought to
   * end.
   */
  const write = Effect.fnUntraced(function* (fresh: ReadonlyArray<Row>, from: number) {
    for (let stored = from; ;) {
      const isBehind = stored < confirmed
      const unstored = isBehind ? tail.after(stored) : fresh.filter((row) => row.sequence > stored)
      const part = firstPart(unstored, (row) => claim.isDense && isPackable(row))
      if (part.length === 0) return isBehind ? yield* lost(stored) : undefined
      const takenBy = yield* insertRows(sql, claim, part, opening)
      // If refused, another writer has the log, an earlier try was committed unnoticed, or the database has lost
      // commits.
      stored = takenBy === undefined ? yield* locate : stored + part.length
      server = takenBy ?? server
      if (isBehind && takenBy !== undefined) {
        const annotations = { sessionId: id, records: part.length }
        yield* Effect.annotateLogs(Effect.logWarning("Records that the database lost were written again"), annotations)
      }
      if (stored <= confirmed) continue
      if (isPostgres(sql)) tail.add(fresh.filter((row) => row.sequence > confirmed && row.sequence <= stored))
      confirmed = stored
    }
  })

  /** Gives whether the rows went in with those of other sessions. A log's first and last records never do. */
  const writeShared = (shared: SharedWrites, rows: ReadonlyArray<Row>) =>
    Effect.suspend(() => {
      if (confirmed === 0 || rows.at(-1)?.endReason !== null || !rows.every(isPackable)) return Effect.succeed(false)
      const records = packedRecords(rows)
      return Effect.map(shared.write(claim, rows, records), (takenBy) => {
        if (takenBy === undefined) return false
        server = takenBy
        confirmed += rows.length
        tail.addPacked(rows, records)
        return true
      })
    })

  const appendRows = Effect.fnUntraced(
    function* (batch: ReadonlyArray<Row>, first: LogFormat.StoredEvent | undefined) {
      yield* owned
      const rows = Contract.unwritten(batch, confirmed)
      if (rows instanceof StoreError) return yield* rows
      if (confirmed === 0) opening = summarize(id, first, undefined)
      const attempt = writing.withPermit(Effect.flatMap(owned, () => write(rows, confirmed)))
      const timeoutMs = yield* PersistenceTimeout
      isAwaited = timeoutMs !== undefined
      if (timeoutMs === undefined) return yield* persistently(attempt)
      if (share?.isOn(timeoutMs) && (yield* writing.withPermit(writeShared(share, rows)))) return
      yield* retrying(attempt, { deadlineMs: deadlineFor(timeoutMs), isAwaited: () => true, onError: warnOfWait(id) })
    },
    Effect.ensuring(Effect.sync(() => (isAwaited = false)))
  )

  // Rows are made at once, so that the events and their base64 need not live until the database has answered.
  const append: LogWriter["append"] = (batch) =>
    appendRows(
      batch.map((event) => new Row(event)),
      batch.find((event) => event.sequence === 1)
    )

  const held: HeldLog = {
    id,
    writer,
    confirmed: () => confirmed,
    isAwaited: () => isAwaited,
    restore: writing.withPermit(
      Effect.flatMap(locate, (stored) => Effect.flatMap(write([], stored), () => (open ? Effect.void : release)))
    )
  }
  // A commit is durable already.
  return { held, log: { epoch, lastSequence: claim.lastSequence, append, flush: owned } satisfies LogWriter }
})
