/**
 * Keeps this process's claims alive, and notices when the database has lost the end of one of its logs.
 */
import { Clock, Effect, FiberMap } from "effect"
import { warn } from "../contract.ts"
import { goneAfterMs, heartbeatMs, type HeldLog, noteOutage } from "./claims.ts"
import { isPostgres, rowLock, type Sql } from "./dialect.ts"
import { type Failure, firstDeadlineMs, persistently, retrying } from "./errors.ts"

/**
 * A failover can also lose the last records of a finished call, so this many closed logs are watched for `goneAfterMs`.
 */
const maxReleased = 32

export const makeHeartbeat = Effect.fnUntraced(function* (sql: Sql) {
  const clock = yield* Clock.Clock
  const held = new Set<HeldLog>()
  /** Each with the time of its release, the oldest first. */
  const released = new Map<HeldLog, number>()
  const restoring = yield* FiberMap.make<HeldLog>()

  const renew = Effect.suspend((): Effect.Effect<unknown, Failure> => {
    // A process with no claims must learn of an outage too, as it may sweep.
    if (held.size === 0) {
      return isPostgres(sql) ? sql`UPDATE duplex_sessions SET writer = NULL WHERE FALSE` : Effect.void
    }
    const now = clock.currentTimeMillisUnsafe()
    const writers = [...held].map(({ writer }) => writer)
    // One row that is locked must not hold up the others.
    return sql`UPDATE duplex_sessions SET writer_seen_at_ms = ${now} WHERE id IN (SELECT id FROM duplex_sessions
      WHERE end_reason IS NULL AND writer_seen_at_ms < ${now - heartbeatMs / 2} AND ${sql.in("writer", writers)}
      ${rowLock(sql, "FOR UPDATE SKIP LOCKED")})`
  })

  const restore = (log: HeldLog) =>
    Effect.catch(persistently(log.restore), (error) => {
      if (error.reason._tag !== "Unavailable") released.delete(log)
      if (error.reason._tag === "TakenOver") return Effect.void
      return warn("Records that the database lost could not be restored", error, { sessionId: log.id })
    })

  /** A busy call finds a loss with its next write. This finds those of calls that are quiet or over. */
  const findLosses = Effect.gen(function* () {
    const now = clock.currentTimeMillisUnsafe()
    const logs = [...held, ...released.keys()].map((log) => ({ log, confirmed: log.confirmed() }))
    if (logs.length === 0) return
    const rows = yield* sql<{ id: string; last_sequence: number }>`SELECT id, last_sequence FROM duplex_sessions
      WHERE id = ANY(${logs.map(({ log }) => log.id)}::text[])`
    const stored = new Map(rows.map((row) => [row.id, row.last_sequence]))
    for (const { confirmed, log } of logs) {
      if ((stored.get(log.id) ?? 0) < confirmed) {
        yield* FiberMap.run(restoring, log, restore(log), { onlyIfMissing: true })
      }
    }
    for (const [log, atMs] of released) if (now - atMs >= goneAfterMs) released.delete(log)
  })

  const beat = Effect.suspend(() => {
    const beganAtMs = clock.currentTimeMillisUnsafe()
    const noteIfLate = Effect.sync(() => {
      const now = clock.currentTimeMillisUnsafe()
      if (now - beganAtMs >= firstDeadlineMs / 2) noteOutage(sql, now)
    })
    return retrying(isPostgres(sql) ? Effect.andThen(renew, findLosses) : renew, {
      longestDeadlineMs: heartbeatMs,
      isAwaited: () => true,
      onError: () => noteIfLate
    })
  })
  yield* Effect.forkScoped(Effect.forever(Effect.delay(Effect.ignoreCause(beat, { log: "Warn" }), heartbeatMs)))

  const release = (log: HeldLog) => {
    held.delete(log)
    if (isPostgres(sql)) released.set(log, clock.currentTimeMillisUnsafe())
    const [oldest] = released.keys()
    if (oldest !== undefined && released.size > maxReleased) released.delete(oldest)
  }

  return {
    /** Renews a log's claim, for the scope. */
    hold: (log: HeldLog) =>
      Effect.acquireRelease(
        Effect.sync(() => held.add(log)),
        () => Effect.sync(() => release(log))
      ),
    countHeld: () => held.size,
    heldLog: (id: string) => [...released.keys(), ...held].findLast((log) => log.id === id)
  }
})
