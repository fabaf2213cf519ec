import { Clock, Context, Effect } from "effect"
import type { Sql } from "./dialect.ts"
import type { Failure } from "./errors.ts"

/** A process renews its claims this often. */
export const heartbeatMs = 10_000

/** A writer that has not been seen for this long counts as gone. */
export const goneAfterMs = 3 * heartbeatMs

/** What a fleet calls this process. */
export const NodeName = Context.Reference<string>("effect-duplex/stores/NodeName", { defaultValue: () => "" })

/** A claim's name is a UUID, and then its node's. */
export const newWriter = (node: string): string => `${crypto.randomUUID()}${node}`

/** Where the node's name starts, counting from 1 as SQL does. */
export const nodeAt = 37

/** A log that this process writes, or lately did. */
export interface HeldLog {
  readonly id: string
  readonly writer: string
  /** The last sequence that the database has confirmed. */
  readonly confirmed: () => number
  /** Whether its session is waiting on the database, and so will end if that takes too long. */
  readonly isAwaited: () => boolean
  /** One try at writing again what the database has confirmed and then lost. */
  readonly restore: Effect.Effect<void, Failure>
}

/** When each client last found its database to be away. */
const outages = new WeakMap<Sql, number>()

export const noteOutage = (sql: Sql, atMs: number): void => void outages.set(sql, atMs)

/**
 * The condition that a row of `duplex_sessions` has no live writer. Nobody can renew a claim during an outage, so none
 * lapses until writers have had `goneAfterMs` to come back from it.
 */
export const noWriter = (sql: Sql) =>
  Effect.map(Clock.currentTimeMillis, (now) =>
    now - (outages.get(sql) ?? -Infinity) < goneAfterMs
      ? sql`(writer IS NULL)`
      : sql`(writer IS NULL OR writer_seen_at_ms < ${now - goneAfterMs})`
  )
