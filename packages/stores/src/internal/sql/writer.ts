import { Clock, Effect, Semaphore } from "effect"
import type { LogWriter } from "#harness"
import { type LogFormat, StoreError } from "effect-duplex/protocol"
import { PersistenceTimeout } from "#harness/base/limits"
import { summarize } from "#history/search/model"
import * as Contract from "../contract.ts"
import { amendRows } from "./amend.ts"
import type { HeldLog } from "./claims.ts"
import { isPostgres, serverOf, type Sql } from "./dialect.ts"
import { type Failure, once, persistently, retrying } from "./errors.ts"
import { type Batch, insertSession } from "./inserts.ts"
import { bytesOf, plain, Row, upTo } from "./rows.ts"
import type { Writes } from "./sharedWrites.ts"
import { Tail } from "./tail.ts"

interface Claim {
  readonly id: string
  readonly writer: string
  readonly epoch: number
  /** Where the log ended when it was claimed. */
  readonly lastSequence: number
  /** See `serverOf`. */
  readonly server: string
  /** Whether a session is continuing the log, and so waits to read it before its first write. */
  readonly resumes: boolean
}

/** A log writes about this much at a time, so that after an outage all calls catch up in turns. */
const partBytes = 256 * 1024

/** A session with a shorter `persistenceTimeout` has no time to wait for others' batches. */
const leastTimeoutMs = 5000

/**
 * A live session's first try gets under half of its `persistenceTimeout`, which leaves time for a second one. A shorter
 * deadline would give up on writes that are slow and yet keep up.
 */
const deadlineFor = (timeoutMs: number) => Math.min(0.4 * timeoutMs, 5000)
const longestDeadlineMs = 60_000

/** Says once why a session is waiting, as its own error can only say that the time ran out. */
export const warnOfWait = (sessionId: string) =>
  Contract.warnOnce("A session is waiting for the database", { sessionId })

/** What the writers of one store share. */
interface Writing {
  readonly sql: Sql
  readonly writes: Writes
  /** The writers that have had audio, which share the room for it in their tails. */
  readonly withAudio: Set<string>
}

/** A claimed log, as its writer knows it. */
interface Log extends Writing {
  readonly claim: Claim
  readonly tail: Tail
  readonly turn: Semaphore.Semaphore
  /** The last sequence that the database has confirmed, and the server that did. */
  confirmed: number
  server: string
  opening: ReadonlyArray<string | number | null>
  isHurried: boolean
  isOpen: boolean
  isAwaited: boolean
}

const checkOwned = ({ claim, isOpen }: Log) => (isOpen ? Effect.void : Effect.fail(Contract.takenOver(claim.id)))

const fenceOff = (log: Log) => ((log.isOpen = false), Contract.takenOver(log.claim.id))

/** If this fails, the claim lapses by itself. */
const release = ({ claim: { id, writer }, sql }: Log) =>
  Effect.ignore(once(sql`UPDATE duplex_sessions SET writer = NULL WHERE id = ${id} AND writer = ${writer}`))

const lost = ({ claim: { id }, confirmed }: Log, stored: number) =>
  Contract.storeError("Damaged", `The database has lost records ${stored + 1} to ${confirmed} of the session ${id}`)

/** Where the log ends in the database. A claim that a failover has undone is made again. */
const locate = Effect.fnUntraced(function* (log: Log): Effect.fn.Return<number, Failure> {
  const { claim, sql } = log
  const { epoch, id, writer } = claim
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
    return yield* found.epoch < epoch && stored < claim.lastSequence ? lost(log, stored) : fenceOff(log)
  }
  // A row that is missing from the server that had it was deleted, and must stay so.
  if (found?.server === log.server) return yield* fenceOff(log)
  if (!log.isOpen || epoch > 1 || (log.confirmed > 0 && log.tail.after(0).length === 0)) return yield* lost(log, 0)
  yield* insertSession(sql, id, writer)
  return yield* locate(log)
})

/**
 * Writes again any confirmed rows that the database has lost, and then `fresh`. `from` is where the log is thought to
 * end.
 */
const write = Effect.fnUntraced(function* (log: Log, fresh: ReadonlyArray<Row>, from: number, mayWait = false) {
  const { sql, tail, withAudio, writes } = log
  const { epoch, id, writer } = log.claim
  for (let stored = from; ;) {
    const isBehind = stored < log.confirmed
    const rows = upTo(isBehind ? tail.after(stored) : fresh.filter((row) => row.sequence > stored), partBytes, bytesOf)
    const last = rows.at(-1)
    if (last === undefined) return isBehind ? yield* lost(log, stored) : undefined
    const end = [last.sequence, last.durationMs, last.endReason] as const
    const batch: Batch = { rows, session: [id, writer, epoch, stored, ...end, ...(stored === 0 ? log.opening : [])] }
    const takenBy = yield* writes.write(batch, mayWait && !log.isHurried)
    // If refused, the log's row is locked, another writer has it, an earlier try was committed unnoticed, or the
    // database has lost commits.
    stored = takenBy === undefined ? yield* locate(log) : last.sequence
    log.server = takenBy ?? log.server
    if (isBehind && takenBy !== undefined) {
      const annotations = { sessionId: id, records: rows.length }
      yield* Effect.annotateLogs(Effect.logWarning("Records that the database lost were written again"), annotations)
    }
    if (stored <= log.confirmed) continue
    if (log.isOpen && rows.some(({ pcm }) => pcm.length > 0)) withAudio.add(writer)
    if (isPostgres(sql)) {
      tail.add(
        fresh.filter((row) => row.sequence > log.confirmed && row.sequence <= stored),
        withAudio.size
      )
    }
    log.confirmed = stored
  }
})

const append = Effect.fnUntraced(
  function* (log: Log, batch: ReadonlyArray<Row>, first: LogFormat.StoredEvent | undefined) {
    const { id } = log.claim
    yield* checkOwned(log)
    const rows = Contract.unwritten(batch, log.confirmed)
    if (rows instanceof StoreError) return yield* rows
    if (log.confirmed === 0) {
      const { audioRetention = null, provider, startedAtMs = null } = summarize(id, first, undefined)
      log.opening = [provider === undefined ? null : plain(provider), audioRetention, startedAtMs]
    }
    const timeoutMs = yield* PersistenceTimeout
    const mayWait = (timeoutMs ?? 0) >= leastTimeoutMs
    const attempt = log.turn.withPermit(
      Effect.suspend(() => (log.isOpen ? write(log, rows, log.confirmed, mayWait) : checkOwned(log)))
    )
    log.isAwaited = timeoutMs !== undefined
    if (timeoutMs === undefined) return yield* persistently(attempt)
    yield* retrying(attempt, {
      deadlineMs: deadlineFor(timeoutMs),
      longestDeadlineMs,
      isAwaited: () => true,
      stopsIfFull: timeoutMs === Infinity,
      onError: warnOfWait(id)
    })
  },
  (appending, log) =>
    Effect.ensuring(
      appending,
      Effect.sync(() => (log.isAwaited = false))
    )
)

const amend = Effect.fnUntraced(
  function* (log: Log, rows: ReadonlyArray<Row>) {
    const { claim, sql, tail, withAudio } = log
    yield* checkOwned(log)
    tail.amend(rows, withAudio.size)
    // What a failover has lost is written again first.
    yield* write(log, [], yield* locate(log))
    if (!(yield* amendRows(sql, claim.id, rows, claim.writer))) return yield* fenceOff(log)
  },
  (amending, log) => persistently(log.turn.withPermit(amending))
)

const restore = Effect.fnUntraced(
  function* (log: Log) {
    yield* write(log, [], yield* locate(log))
    if (!log.isOpen) yield* release(log)
  },
  (restoring, log) => log.turn.withPermit(restoring)
)

/** The writer that holds `claim.writer`, until the scope closes or another takes the session. */
export const makeWriter = Effect.fnUntraced(function* ({ sql, withAudio, writes }: Writing, claim: Claim) {
  const { epoch, id, lastSequence, server, writer } = claim
  const log: Log = {
    sql,
    writes,
    withAudio,
    claim,
    tail: new Tail(id),
    turn: Semaphore.makeUnsafe(1),
    confirmed: lastSequence,
    server,
    opening: [],
    isHurried: false,
    isOpen: true,
    isAwaited: claim.resumes
  }
  yield* Effect.addFinalizer(() => {
    log.isOpen = log.isAwaited = false
    withAudio.delete(writer)
    return Effect.timeoutOption(release(log), "2 seconds")
  })
  const held: HeldLog = {
    id,
    writer,
    confirmed: () => log.confirmed,
    isAwaited: () => log.isAwaited,
    restore: Effect.suspend(() => restore(log))
  }
  const logWriter: LogWriter = {
    epoch,
    lastSequence,
    // Rows are made at once, so that the events need not live until the database has answered.
    append: (batch) =>
      append(
        log,
        batch.map((event) => new Row(event)),
        batch.find((event) => event.sequence === 1)
      ),
    amend: (records) =>
      amend(
        log,
        records.map((event) => new Row(event))
      ),
    // A commit is durable already.
    flush: Effect.suspend(() => ((log.isHurried = false), checkOwned(log))),
    hurry() {
      log.isHurried = true
      writes.hurry?.()
    }
  }
  return { held, log: logWriter }
})
