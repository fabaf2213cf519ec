import { Clock, Context, Effect } from "effect"
import type { SqlClient } from "effect/sql"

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

/** The condition that a row of `duplex_sessions` has no live writer. */
export const noWriter = (sql: SqlClient.SqlClient) =>
  Effect.map(Clock.currentTimeMillis, (now) => sql`(writer IS NULL OR writer_seen_at_ms < ${now - goneAfterMs})`)
