/**
 * One PostgreSQL statement for the batches of many sessions. It is only a short cut: a batch that it does not get into
 * the database, for whatever reason, is written alone, and that is where errors are judged and tried again.
 */
import { Cause, Clock, Deferred, Effect, Exit, Latch } from "effect"
import { messageOf } from "#common/text"
import { warn } from "../contract.ts"
import type { Sql } from "./dialect.ts"
import { retrying } from "./errors.ts"
import { copySamples, type Row, sampleBytesOf } from "./rows.ts"
import { addPacks, addRows, type Packed } from "./inserts.ts"
import { type Claim, serverOf } from "./statements.ts"

/** Writes are shared only when this many logs are open. With fewer, batches are seldom due together. */
const leastLogs = 10
/** Batches gather for this long after each statement. */
const gatherMs = 10
/** A session with a shorter `persistenceTimeout` needs all of it for tries of its own. */
const leastTimeoutMs = 5000
const deadlineMs = 1000
/** After a statement has failed, sessions write alone for this long. */
const restMs = 10_000
const maxBatchBytes = 128 * 1024
const maxBatches = 64

export type SharedWrites = Effect.Success<ReturnType<typeof makeSharedWrites>>

interface Batch extends Packed {
  readonly claim: Claim
  readonly rows: ReadonlyArray<Row>
  readonly written: Deferred.Deferred<string | undefined>
}

/**
 * Inserts the batches, and returns the writers whose batches were stored.
 * Each claim is checked as in `insertRows`. A log whose row is locked is skipped, so that it cannot hold up the others.
 */
const insertBatches = (
  sql: Sql,
  isDense: boolean,
  batches: ReadonlyArray<Batch>,
  samples: Uint8Array,
  nowMs: number
) => {
  const claimed = (key: "id" | "writer" | "epoch") => batches.map(({ claim }) => claim[key])
  const ends = batches.map(({ rows }) => rows.at(-1))
  return sql<{ writer: string; server: string }>`WITH
    free AS (SELECT id FROM duplex_sessions WHERE id = ANY(${claimed("id")}::text[]) FOR NO KEY UPDATE SKIP LOCKED),
    owned AS (UPDATE duplex_sessions s
      SET last_sequence = due.last, duration_ms = due.duration_ms, writer_seen_at_ms = ${nowMs}
      FROM unnest(${claimed("id")}::text[], ${claimed("writer")}::text[], ${claimed("epoch")}::integer[],
        ${batches.map(({ rows }) => (rows[0]?.sequence ?? 0) - 1)}::integer[],
        ${ends.map((row) => row?.sequence)}::integer[], ${ends.map((row) => String(row?.durationMs))}::float8[]
      ) WITH ORDINALITY AS due (id, writer, epoch, after, last, duration_ms, place)
      WHERE s.id = ANY(ARRAY(SELECT id FROM free)) AND s.id = due.id
        AND s.epoch = due.epoch AND s.writer = due.writer AND s.last_sequence = due.after
      RETURNING s.id, s.writer, due.after, due.last, due.place),
    added AS (${(isDense ? addPacks : addRows)(sql, batches, samples)})
    SELECT writer, ${serverOf(sql)} FROM owned`
}

export const makeSharedWrites = Effect.fnUntraced(function* (sql: Sql, isDense: boolean, countLogs: () => number) {
  const clock = yield* Clock.Clock
  /** By writer, so that a batch which was given up on and offered again is there once. */
  const waiting = new Map<string, Batch>()
  const hasWork = Latch.makeUnsafe()
  let restsUntilMs = 0
  /** A reusable buffer for a statement's samples. The driver would copy an array of separate buffers three times. */
  let spare: Uint8Array | undefined

  const take = (count: number) => {
    const taken = [...waiting.values()].slice(0, count)
    for (const { claim } of taken) waiting.delete(claim.writer)
    if (waiting.size === 0) hasWork.closeUnsafe()
    return taken
  }

  const answer = (batches: ReadonlyArray<Batch>, servers?: ReadonlyMap<string, string>) => {
    for (const { claim, written } of batches) Deferred.doneUnsafe(written, Exit.succeed(servers?.get(claim.writer)))
  }

  /** Gives the server that took each batch, by its writer. */
  const insert = Effect.fnUntraced(function* (batches: ReadonlyArray<Batch>) {
    const buffer = spare ?? new Uint8Array(maxBatches * maxBatchBytes)
    // A statement that is given up on may still read the buffer.
    spare = undefined
    const end = batches.reduce((at, { rows }) => copySamples(rows, buffer, at), 0)
    const statement = insertBatches(sql, isDense, batches, buffer.subarray(0, end), clock.currentTimeMillisUnsafe())
    // The pool may take longer than the statement's own deadline to give a connection.
    const stored = yield* Effect.timeout(retrying(statement, { times: 0, deadlineMs }), 1.5 * deadlineMs)
    spare = buffer
    return new Map(stored.map((row) => [row.writer, row.server]))
  })

  const writeWaiting = Effect.suspend(() => {
    const batches = take(maxBatches)
    return Effect.onExit(insert(batches), (exit) => {
      if (Exit.isSuccess(exit)) return Effect.sync(() => answer(batches, exit.value))
      restsUntilMs = clock.currentTimeMillisUnsafe() + restMs
      answer([...batches, ...take(Infinity)])
      if (Exit.hasInterrupts(exit)) return Effect.void
      return warn("A shared write failed, so calls write alone for a while", {
        message: messageOf(Cause.squash(exit.cause))
      })
    })
  })

  yield* Effect.addFinalizer(() => Effect.sync(() => ((restsUntilMs = Infinity), answer(take(Infinity)))))
  yield* hasWork.await.pipe(
    Effect.andThen(Effect.ignoreCause(writeWaiting)),
    Effect.andThen(Effect.sleep(gatherMs)),
    Effect.forever,
    Effect.forkScoped
  )

  const isResting = () => clock.currentTimeMillisUnsafe() < restsUntilMs

  return {
    /** Whether it is worth offering a batch now, for a session with this `persistenceTimeout`. */
    isOn: (timeoutMs: number) => timeoutMs >= leastTimeoutMs && countLogs() >= leastLogs && !isResting(),
    /**
     * Writes rows from the middle of a log, given with their packed `records`, and returns the server that stored them.
     * If it returns `undefined`, they may or may not be stored.
     */
    write(claim: Claim, rows: ReadonlyArray<Row>, records: string): Effect.Effect<string | undefined> {
      const sampleBytes = sampleBytesOf(rows)
      if (sampleBytes + records.length > maxBatchBytes || isResting()) return Effect.undefined
      const written = Deferred.makeUnsafe<string | undefined>()
      waiting.set(claim.writer, { claim, rows, records, sampleBytes, written })
      hasWork.openUnsafe()
      return Deferred.await(written)
    }
  }
})
