/**
 * Which database errors are temporary, and for how long a statement is retried. Every statement of the store is safe to
 * send twice.
 */
import { Cause, Clock, Effect, Exit, Predicate, Random } from "effect"
import { StoreError } from "effect-duplex/protocol"
import { isSqlError, type SqlError } from "effect/sql/SqlError"
import { messageOf, oneLine } from "#common/text"
import { codeOf, DeadlineMs, Overdue } from "./connections.ts"

export type Failure = SqlError | StoreError

/** The deadline of a first try. It doubles after each try that misses it, so a slow statement gets through. */
export const firstDeadlineMs = 2000
const longestReadMs = 16_000
const longestWriteMs = 30 * 60_000

/** How long errors are put up with when no session is waiting. */
const giveUpAfterMs = 10_000
const longestPauseMs = 250

/** Bad data, a broken constraint, a missing table or right, a value over a limit, or corruption. */
const lastingState = /^(22|23|3F|42(?!P05)|54|XX00[12])/

/** A login that is refused, or a database that does not exist. */
const refusedState = /^(28|3D)/

/** SQLite's ERROR, PERM, READONLY, CORRUPT, FULL, TOOBIG, CONSTRAINT, MISMATCH, AUTH and NOTADB. */
const lastingSqliteCodes = new Set([1, 3, 8, 11, 13, 18, 19, 20, 23, 26])

const sqliteCodeOf = ({ reason: { cause } }: SqlError) =>
  Predicate.hasProperty(cause, "errcode") ? Number(cause.errcode) & 0xff : 0

const isLasting = (error: SqlError) => lastingSqliteCodes.has(sqliteCodeOf(error)) || lastingState.test(codeOf(error))

/** PostgreSQL's disk_full, or SQLITE_FULL. */
const isFull = (error: SqlError) => codeOf(error) === "53100" || sqliteCodeOf(error) === 13

const asStoreError = (error: Failure): StoreError => {
  if (error instanceof StoreError) return error
  const message = `The database failed: ${oneLine(messageOf(error.reason.cause ?? error))}`
  const reason = { _tag: "Unavailable" } as const
  return new StoreError({ reason, message, cause: error, ...(isFull(error) && { outOfRoom: true }) })
}

/** The first of the database's errors in a cause. A rollback that fails is a defect, beside what led to it. */
const failureIn = (cause: Cause.Cause<Failure>): Failure | undefined =>
  cause.reasons.find(Cause.isFailReason)?.error ??
  cause.reasons
    .filter(Cause.isDieReason)
    .map(({ defect }) => defect)
    .find(isSqlError)

/** Whether a statement may have failed because of what it wrote. */
export const mayBeOwnFault = (cause: Cause.Cause<SqlError>): boolean => {
  const error = failureIn(cause)
  return !isSqlError(error) || isLasting(error) || isFull(error)
}

export interface Tries {
  /** How many errors are followed by another try. */
  readonly times?: number | undefined
  readonly deadlineMs?: number | undefined
  readonly longestDeadlineMs?: number | undefined
  /** While this holds, only a lasting error ends the tries. Whoever waits ends the wait. */
  readonly isAwaited?: (() => boolean) | undefined
  /** For a caller who can do with less room. */
  readonly stopsIfFull?: boolean | undefined
  /** Runs after each try that fails and may pass. */
  readonly onError?: ((error: StoreError) => Effect.Effect<void>) | undefined
}

/** Tries until the effect succeeds, fails in a way that is known to last, or has used up `tries`. */
export const retrying = Effect.fnUntraced(
  function* <A, R>(effect: Effect.Effect<A, Failure, R>, tries: Tries): Effect.fn.Return<A, StoreError, R> {
    const { isAwaited, longestDeadlineMs = longestWriteMs, onError, times = Infinity } = tries
    let { deadlineMs = firstDeadlineMs } = tries
    let errors = 0
    let failingSinceMs: number | undefined
    for (;;) {
      const exit = yield* Effect.exit(Effect.provideService(effect, DeadlineMs, deadlineMs))
      if (Exit.isSuccess(exit)) return exit.value
      const error = failureIn(exit.cause)
      if (error === undefined) return yield* Effect.mapError(exit, asStoreError)
      if (error instanceof StoreError || isLasting(error) || (tries.stopsIfFull && isFull(error))) {
        return yield* asStoreError(error)
      }
      if (onError !== undefined) yield* onError(asStoreError(error))

      const { cause } = error.reason
      let isSpent: boolean
      if (cause instanceof Overdue) {
        isSpent = deadlineMs >= (cause.isRead ? Math.min(longestReadMs, longestDeadlineMs) : longestDeadlineMs)
        deadlineMs = Math.min(2 * deadlineMs, longestDeadlineMs)
      } else {
        const now = yield* Clock.currentTimeMillis
        failingSinceMs ??= now
        // A live call outlasts a refused login, as the pool's older connections still work while a password changes.
        isSpent = ++errors > times || now - failingSinceMs >= giveUpAfterMs || refusedState.test(codeOf(error))
      }
      if ((isSpent || times === 0) && isAwaited?.() !== true) return yield* asStoreError(error)
      yield* Effect.sleep(Math.min(25 * 2 ** errors, longestPauseMs) * (yield* Random.nextBetween(0.8, 1.2)))
    }
  },
  // A span for each batch of audio would swamp a trace.
  Effect.withTracerEnabled(false)
)

/** For work that no session waits on. It gives up after `times` more errors, or ten seconds of them. */
export const persistently = <A, R>(effect: Effect.Effect<A, Failure, R>, times?: number) =>
  retrying(effect, { times, deadlineMs: times === 0 ? longestWriteMs : undefined })

/** One try at a quick statement. */
export const once = <A, R>(effect: Effect.Effect<A, Failure, R>) => retrying(effect, { times: 0 })
