/**
 * Writes the batches of all this process's logs to PostgreSQL, one statement at a time. Each batch gets one try, and its
 * writer judges the outcome.
 */
import { Clock, Effect, Exit, Latch } from "effect"
import type { SqlError } from "effect/sql/SqlError"
import { DeadlineMs } from "./connections.ts"
import type { Sql } from "./dialect.ts"
import { mayBeOwnFault } from "./errors.ts"
import { type Batch, insertBatches } from "./inserts.ts"
import { bytesOf, upTo } from "./rows.ts"

/** Batches that nobody waits on gather for this long, once so many logs are open, and unless so many are waiting. */
const [gatherMs, leastLogs, enoughBatches] = [250, 10, 12]
const statementBytes = 4 * 1024 * 1024

export interface Writes {
  /** Gives the server that took the batch, or nothing if it was refused. */
  readonly write: (batch: Batch, mayWait: boolean) => Effect.Effect<string | undefined, SqlError>
  /** Ends the wait of the batches that are gathering. */
  readonly hurry?: () => void
}

interface Waiting {
  readonly batch: Batch
  readonly deadlineMs: number
  readonly resume: (outcome: Exit.Exit<string | undefined, SqlError>) => void
}

const sizeOf = ({ batch }: Waiting) => batch.rows.reduce((sum, row) => sum + bytesOf(row), 0)

export const makeSharedWrites = Effect.fnUntraced(function* (sql: Sql, countLogs: () => number) {
  const clock = yield* Clock.Clock
  const fork = Effect.runForkWith(yield* Effect.context())
  // Not a Set, whose outgrown tables would keep written audio alive until a full garbage collection.
  let waiting: Array<Waiting> = []
  const isDue = Latch.makeUnsafe()
  let isRunning = false

  const send = Effect.fnUntraced(function* (some: ReadonlyArray<Waiting>): Effect.fn.Return<void> {
    const batches = some.map(({ batch }) => batch)
    const exit = yield* Effect.suspend(() => insertBatches(sql, batches, clock.currentTimeMillisUnsafe())).pipe(
      Effect.provideService(DeadlineMs, Math.min(...some.map(({ deadlineMs }) => deadlineMs))),
      Effect.exit
    )
    // One log's bad record, or its audio on a full disk, must not fail the others.
    if (some.length > 1 && Exit.isFailure(exit) && mayBeOwnFault(exit.cause)) {
      return yield* Effect.forEach(some, (one) => send([one]), { concurrency: 4, discard: true })
    }
    for (const { batch, resume } of some) {
      resume(Exit.map(exit, (taken) => taken.find(({ writer }) => writer === batch.session[1])?.server))
    }
  })

  const drain = Effect.gen(function* () {
    while (waiting.length > 0) {
      yield* Effect.yieldNow
      if (!isDue.isOpen()) yield* Effect.andThen(Effect.timeoutOption(isDue.await, gatherMs), Effect.yieldNow)
      const some = waiting.splice(0, upTo(waiting, statementBytes, sizeOf).length)
      if (waiting.length === 0) isDue.closeUnsafe()
      else isDue.openUnsafe()
      if (some.length > 0) yield* send(some)
    }
    isRunning = false
  }).pipe(Effect.withTracerEnabled(false))

  const write: Writes["write"] = (batch, mayWait) =>
    Effect.flatMap(DeadlineMs, (deadlineMs) =>
      Effect.callback((resume) => {
        const entry = { batch, deadlineMs, resume }
        waiting.push(entry)
        if (!mayWait || countLogs() < leastLogs || waiting.length >= enoughBatches) isDue.openUnsafe()
        if (!isRunning) {
          isRunning = true
          fork(drain)
        }
        return Effect.sync(() => (waiting = waiting.filter((each) => each !== entry)))
      })
    )

  return { write, hurry: () => void (waiting.length > 0 && isDue.openUnsafe()) } satisfies Writes
})
