import { Effect } from "effect"
import type { HookStart, Note, StoreNotes } from "#harness"
import { startFrom } from "#harness/base/hookStart"
import { notFound } from "../contract.ts"
import { newTicket, type Sql } from "./dialect.ts"
import { persistently } from "./errors.ts"
import { makeReader, type SessionRow } from "./reader.ts"

/** Reads the notes of some sessions, and gives what looks them up by id. */
export const readNotes = Effect.fnUntraced(function* (sql: Sql, sessions: ReadonlyArray<SessionRow>) {
  const ids = sessions.map(({ id }) => id)
  const rows = yield* persistently(
    sql<{ session_id: string; note: string }>`SELECT session_id, note FROM duplex_notes
      WHERE ${sql.in("session_id", ids)} ORDER BY name`.unprepared
  )
  return (id: string) => rows.filter((row) => row.session_id === id).map((row): Note => JSON.parse(row.note).note)
})

export const makeNotes = (sql: Sql): StoreNotes => {
  const { find } = makeReader(sql)
  return {
    read: Effect.fnUntraced(function* (id) {
      return (yield* readNotes(sql, [yield* find(id)]))(id)
    }),

    write: Effect.fnUntraced(function* (id, note) {
      yield* find(id)
      // As JSON, any name can be stored. By its id, a write whose answer was lost is known again.
      const [name, text] = [JSON.stringify(note.name), JSON.stringify({ write: crypto.randomUUID(), note })]
      const same = sql`session_id = ${id} AND name = ${name}`
      const put =
        note.version === 1
          ? sql`INSERT INTO duplex_notes (session_id, name, version, note) VALUES (${id}, ${name}, 1, ${text}) ON CONFLICT DO NOTHING`
          : sql`UPDATE duplex_notes SET version = ${note.version}, note = ${text} WHERE ${same} AND version = ${note.version - 1}`
      // Only finished notes are indexed, and any later version may replace one of those.
      const ticket = note.dueAtMs === undefined || note.version > 1 ? newTicket(sql) : sql`ticket`
      const attempt = Effect.gen(function* () {
        // This also keeps the session from being deleted meanwhile.
        const locked = yield* sql`UPDATE duplex_sessions SET ticket = ${ticket} WHERE id = ${id} RETURNING id`
        if (locked.length === 0) return yield* notFound(id)
        yield* put
        return (yield* sql`SELECT 1 FROM duplex_notes WHERE ${same} AND note = ${text}`).length > 0
      })
      return yield* persistently(sql.withTransaction(attempt))
    }),

    hookStart: Effect.fnUntraced(function* (name, proposed) {
      const select = sql<HookStart>`SELECT ended_since_ms AS "endedSinceMs", started_since_ms AS "startedSinceMs"
        FROM duplex_hooks WHERE name = ${name}`
      const stored = Effect.map(persistently(select), ([row]) => row && { ...row })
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
