import { Effect, Predicate, Schedule } from "effect"
import { StoreError } from "effect-duplex/protocol"
import type { SqlError } from "effect/sql"
import { messageOf, oneLine } from "#common/text"
import { storeError } from "./contract.ts"

type Failure = SqlError.SqlError | StoreError

/** PostgreSQL's class 57P is a server that is shutting down or starting up. */
const mayPass = (error: Failure) =>
  !(error instanceof StoreError) &&
  (error.isRetryable ||
    (Predicate.hasProperty(error.reason.cause, "code") && String(error.reason.cause.code).startsWith("57P")))

const asStoreError = (error: Failure): StoreError =>
  error instanceof StoreError
    ? error
    : storeError("Unavailable", `The database failed: ${oneLine(messageOf(error.reason.cause ?? error))}`, error)

/** Every statement of the store can be sent again. A session gives up by its own `persistenceTimeout`. */
export const persistently = <A, R>(effect: Effect.Effect<A, Failure, R>, times = 40): Effect.Effect<A, StoreError, R> =>
  effect.pipe(
    Effect.retry({ while: mayPass, times, schedule: Schedule.jittered(Schedule.spaced(250)) }),
    Effect.mapError(asStoreError),
    // A span for each batch of audio would swamp a trace.
    Effect.withTracerEnabled(false)
  )
