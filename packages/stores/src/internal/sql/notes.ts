import { Array as Arr, Effect } from "effect"
import type { HookStart, Note, StoreNotes } from "#harness"
import type { StoreError } from "effect-duplex/protocol"
import type { SqlClient } from "effect/sql"
import { startFrom } from "#harness/base/hookStart"
import { persistently } from "./errors.ts"
import { jsonRows } from "./search/facts.ts"
import { newTicket, startOf } from "./indexSchema.ts"
import { makeReader } from "./reader.ts"

/** The notes of some sessions, by session. */
export const readNotes = Effect.fnUntraced(function* (sql: SqlClient.SqlClient, ids: ReadonlyArray<string>) {
  const rows = yield* persistently(
    sql<{ session_id: string; note: string }>`SELECT session_id, note FROM duplex_notes
      WHERE session_id IN (SELECT given.value ->> 0 FROM ${jsonRows(sql, ids.map(Arr.of))}) ORDER BY name`
  )
  const notes = new Map<string, ReadonlyArray<Note>>()
  for (const { note, session_id } of rows) {
    notes.set(session_id, [...(notes.get(session_id) ?? []), JSON.parse(note).note])
  }
  return notes
})

/** `migrated` fails while the table of notes cannot be made. */
export const makeNotes = (
  sql: SqlClient.SqlClient,
  isPostgres: boolean,
  migrated: Effect.Effect<void, StoreError>
): StoreNotes => {
  const { find } = makeReader(sql)
  return {
    read: Effect.fnUntraced(function* (id) {
      yield* Effect.andThen(find(id), migrated)
      return (yield* readNotes(sql, [id])).get(id) ?? []
    }),

    write: Effect.fnUntraced(function* (id, note) {
      yield* Effect.andThen(find(id), migrated)
      // As JSON, any name can be stored. By its id, a write whose answer was lost is known again.
      const [name, text] = [JSON.stringify(note.name), JSON.stringify({ write: crypto.randomUUID(), note })]
      const same = sql`session_id = ${id} AND name = ${name}`
      // The lock keeps the session from being deleted meanwhile.
      const session = sql`FROM duplex_sessions AS s WHERE id = ${id} ${isPostgres ? sql`FOR KEY SHARE` : sql``}`
      const put =
        note.version === 1
          ? sql`INSERT INTO duplex_notes (session_id, name, version, note) SELECT id, ${name}, 1, ${text} ${session}
              ON CONFLICT DO NOTHING RETURNING 1`
          : sql`UPDATE duplex_notes SET version = ${note.version}, note = ${text}
              WHERE ${same} AND version = ${note.version - 1} AND EXISTS (SELECT 1 ${session}) RETURNING 1`
      const enqueue = sql`INSERT INTO duplex_index (session_id, started_at_ms, ticket)
        SELECT id, ${sql.literal(startOf("s"))}, ${sql.literal(newTicket)} ${session}
        ON CONFLICT (session_id) DO UPDATE SET ticket = excluded.ticket`
      // Only finished notes are indexed, and any later version may replace one of those.
      const mayChangeFacts = note.dueAtMs === undefined || note.version > 1
      const attempt = Effect.gen(function* () {
        if ((yield* put).length === 0) {
          return (yield* sql`SELECT 1 FROM duplex_notes WHERE ${same} AND note = ${text}`).length > 0
        }
        if (mayChangeFacts) yield* enqueue
        return true
      })
      return (yield* persistently(sql.withTransaction(attempt))) || (yield* Effect.as(find(id), false))
    }),

    hookStart: Effect.fnUntraced(function* (name, proposed) {
      yield* migrated
      const stored = persistently(
        sql<{ ended: number; started: number }>`SELECT ended_since_ms AS ended, started_since_ms AS started
          FROM duplex_hooks WHERE name = ${name}`
      ).pipe(
        Effect.map(([row]): HookStart | undefined => row && { endedSinceMs: row.ended, startedSinceMs: row.started })
      )
      const known = yield* stored
      if (known !== undefined) return known
      const [oldest] = yield* persistently(
        sql<{ ms: number | null }>`SELECT MIN(s.started_at_ms) AS ms FROM duplex_notes AS n
          JOIN duplex_sessions AS s ON s.id = n.session_id WHERE n.name = ${JSON.stringify(name)}`
      )
      const start = startFrom(proposed, oldest?.ms ?? Infinity)
      yield* persistently(sql`INSERT INTO duplex_hooks (name, ended_since_ms, started_since_ms)
        VALUES (${name}, ${start.endedSinceMs}, ${start.startedSinceMs}) ON CONFLICT DO NOTHING`)
      return (yield* stored) ?? start
    })
  }
}
