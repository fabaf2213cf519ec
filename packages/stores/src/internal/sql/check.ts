import { Effect, Fiber } from "effect"
import type { StoreError } from "effect-duplex/protocol"
import { storeError } from "../contract.ts"
import type { Sql } from "./dialect.ts"
import { retrying } from "./errors.ts"
import { insertSession } from "./inserts.ts"

const checkMs = 4000

/** A whole page that does not compress, which the spare room in a full database's pages cannot hold. */
const probeBytes = 8192

/** Writes a log and deletes it in one transaction, so nobody sees it. A rollback would not try the disk. */
export const check = Effect.fnUntraced(function* (sql: Sql) {
  const id = `check-${crypto.randomUUID()}`
  const pcm = crypto.getRandomValues(new Uint8Array(probeBytes))
  const probe = Effect.all(
    [
      insertSession(sql, id, id),
      sql`INSERT INTO duplex_events (session_id, sequence, type, record, pcm) VALUES (${id}, 1, '', '', ${pcm})`,
      sql`DELETE FROM duplex_events WHERE session_id = ${id}`,
      sql`DELETE FROM duplex_sessions WHERE id = ${id}`
    ],
    { discard: true }
  )
  let latest = storeError("Unavailable", `The database failed: no answer within ${checkMs} ms`)
  const onError = (error: StoreError) => Effect.sync(() => void (latest = error))
  // A transaction cannot be interrupted while it begins or commits, so it is left behind.
  const fiber = yield* Effect.forkDetach(retrying(sql.withTransaction(probe), { times: 5, onError }))
  yield* Effect.timeoutOrElse(Fiber.join(fiber), { duration: checkMs, orElse: () => Effect.fail(latest) }).pipe(
    Effect.ensuring(Effect.sync(() => fiber.interruptUnsafe()))
  )
})
