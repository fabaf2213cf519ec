/**
 * What durable tasks and shadow batches leave in Effect Cluster's tables. Those rows are not redacted.
 *
 * An execution is a `run` message, whose payload names the session, and the other messages and replies of its entity.
 * The names and payloads are those of `DurableTask` and `ShadowBatch`, which are the same in every release.
 */
import { Effect, Predicate, Result } from "effect"
import { parseJson } from "#common/json"
import { rowLock, type Sql } from "./dialect.ts"
import { persistently } from "./errors.ts"
import { hasTable } from "./schema.ts"

const taskTypes = "Workflow/effect-duplex/task/%"
const shadowType = "Workflow/effect-duplex/shadow"
const clockType = "Workflow/-/DurableClock"

const pageSize = 200

interface Execution {
  readonly entity_type: string
  readonly entity_id: string
}

/** It must run in a transaction. Messages are locked first, as the cluster does when it adds a reply. */
const deleteExecution = (sql: Sql, { entity_id, entity_type }: Execution) => {
  const messages = sql`FROM cluster_messages WHERE entity_type IN (${entity_type}, ${clockType}) AND entity_id = ${entity_id}`
  return Effect.all([
    sql`SELECT 1 ${messages} ${rowLock(sql, "FOR UPDATE")}`,
    sql`DELETE FROM cluster_replies WHERE request_id IN (SELECT id ${messages})`,
    sql`DELETE ${messages}`
  ])
}

/** Deletes a session's executions, finished or not, if the database has a cluster. It must run in a transaction. */
export const deleteWorkflows = Effect.fnUntraced(function* (sql: Sql, sessionId: string) {
  if (!(yield* hasTable(sql, "cluster_messages"))) return
  // A task's own arguments come later in its payload, and may name another session.
  const [start, field] = [`{"sessionId":"${sessionId}",`, `,"sessionId":"${sessionId}"`]
  const executions = yield* sql<Execution>`SELECT entity_type, entity_id FROM cluster_messages WHERE tag = 'run' AND (
    (entity_type LIKE ${taskTypes} AND substr(payload, 1, ${start.length}) = ${start}) OR
    (entity_type = ${shadowType} AND replace(payload, ${field}, '') <> payload))`
  for (const execution of executions) yield* deleteExecution(sql, execution)
})

const callIdIn = (json: string) => {
  const value = Result.getOrUndefined(parseJson(json))
  return Predicate.hasProperty(value, "callId") ? value.callId : undefined
}

/**
 * Deletes the finished tasks whose outcome is in the log, or whose session has ended or is gone. Deleting one sooner
 * would make a resumed call run it again. It needs PostgreSQL, as a fleet does.
 */
export const deleteDeliveredTasks = Effect.fnUntraced(function* (sql: Sql) {
  if (!(yield* persistently(hasTable(sql, "cluster_messages")))) return
  const remove = (execution: Execution) => persistently(sql.withTransaction(deleteExecution(sql, execution)))
  const isSettled = (sessionId: string, payload: string) =>
    Effect.map(
      persistently(sql<{ record: string }>`SELECT record FROM duplex_events
        WHERE session_id = ${sessionId} AND type IN ('task.completed', 'task.failed', 'task.cancelled')`),
      (rows) => rows.some(({ record }) => callIdIn(record) === callIdIn(payload))
    )

  for (let after: string | undefined = ""; after !== undefined;) {
    // A task that sleeps has a reply too, which says `Suspended`.
    const finished: ReadonlyArray<Execution & { unended: string | null; payload: string | null }> = yield* persistently(
      sql<(typeof finished)[number]>`SELECT m.entity_type, m.entity_id, s.id AS unended,
          CASE WHEN s.id IS NOT NULL THEN m.payload END AS payload
        FROM cluster_messages AS m JOIN cluster_replies AS r ON r.id = m.last_reply_id
        LEFT JOIN duplex_sessions AS s ON s.id = split_part(substr(m.payload, 1, 200), '"', 4) AND s.end_reason IS NULL
        WHERE m.entity_type LIKE ${taskTypes} AND m.tag = 'run' AND m.processed AND m.entity_id > ${after}
          AND substr(r.payload, 1, 100) NOT LIKE '{"_tag":"Success","value":{"_tag":"Suspended"%'
        ORDER BY m.entity_id LIMIT ${pageSize}`
    )
    for (const task of finished) {
      if (task.unended === null || (yield* isSettled(task.unended, task.payload ?? ""))) yield* remove(task)
    }
    after = finished[pageSize - 1]?.entity_id
  }

  // A task that was running when its session was deleted goes on storing its steps.
  const orphans = yield* persistently(
    sql<Execution>`SELECT entity_type, entity_id FROM cluster_messages WHERE entity_type LIKE ${taskTypes}
      GROUP BY entity_type, entity_id HAVING bool_and(processed AND tag IS DISTINCT FROM 'run') LIMIT ${pageSize}`
  )
  yield* Effect.forEach(orphans, remove, { discard: true })
})
