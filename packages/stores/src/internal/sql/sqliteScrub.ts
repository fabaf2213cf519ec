/**
 * Takes deleted bytes out of SQLite's files.
 *
 * `secure_delete` overwrites a deleted row, but not the copies that were left behind when it moved between pages. Only
 * `VACUUM` removes those, and it blocks every writer while it rewrites the whole file.
 */
import { Effect, FiberHandle } from "effect"
import { storeError, warn } from "../contract.ts"
import { noWriter } from "./claims.ts"
import type { Sql } from "./dialect.ts"
import { persistently } from "./errors.ts"

/** The largest database that is rewritten, and how much is rewritten for one run of deletions before its end. */
const maxRewrittenBytes = 256 * 1024 * 1024

/** A run of deletions has ended after a pause of this length. */
const pauseMs = 1000

/** Gives what to run after each deletion, and the store's `purge`. */
export const makeScrub = Effect.fnUntraced(function* (sql: Sql) {
  yield* persistently(sql`PRAGMA secure_delete = ON`)
  let rewrittenBytes = 0
  let isOwed = false
  let isTooLarge = false

  const emptyWal = Effect.flatMap(persistently(sql<{ busy: number }>`PRAGMA wal_checkpoint(TRUNCATE)`), ([result]) =>
    result?.busy === 1
      ? storeError(
          "Unavailable",
          "The rows are deleted, but another connection is using the database, so its files still hold them. Repeat this when it has finished"
        )
      : Effect.void
  )

  const vacuum = Effect.map(persistently(sql`VACUUM`, 0), () => void (isOwed = isTooLarge = false))

  // On a full disk there is no room for it, and the deletion must still count.
  const rewrite = Effect.catch(vacuum, (error) =>
    warn("Parts of deleted calls may be readable until VACUUM is run", error)
  )

  const tooLarge = yield* Effect.cached(
    Effect.logWarning(
      "The database is too large to rewrite: parts of deleted calls may be readable until VACUUM is run"
    )
  )

  const endRun = Effect.suspend(() => {
    rewrittenBytes = 0
    if (isTooLarge) return tooLarge
    return isOwed ? Effect.ignore(Effect.andThen(rewrite, emptyWal), { log: "Warn" }) : Effect.void
  })
  yield* Effect.addFinalizer(() => endRun)
  const pause = yield* FiberHandle.make()

  const usedBytes = Effect.map(
    persistently(
      sql<{ bytes: number }>`SELECT (page_count - freelist_count) * page_size AS bytes
        FROM pragma_page_count, pragma_freelist_count, pragma_page_size`
    ),
    ([size]) => size?.bytes ?? 0
  )

  const afterDeletion = Effect.gen(function* () {
    const bytes = yield* usedBytes
    isTooLarge = bytes > maxRewrittenBytes
    isOwed = !isTooLarge
    if (isOwed && (rewrittenBytes += bytes) <= maxRewrittenBytes) yield* rewrite
    yield* FiberHandle.run(pause, Effect.delay(endRun, pauseMs))
    yield* emptyWal
  })

  /** A large file is rewritten only while no call would have to wait for it. */
  const purge = Effect.gen(function* () {
    if ((yield* usedBytes) > maxRewrittenBytes) {
      const live = sql`SELECT 1 FROM duplex_sessions WHERE end_reason IS NULL AND NOT ${yield* noWriter(sql)} LIMIT 1`
      if ((yield* persistently(live)).length > 0) {
        return yield* storeError("Unavailable", "The database is too large to rewrite while a call is live")
      }
    }
    yield* Effect.andThen(vacuum, emptyWal)
  })

  return { afterDeletion, purge }
})
