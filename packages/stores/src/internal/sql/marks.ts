import { Effect } from "effect"
import type { StoreMarks } from "#harness"
import type { Sql } from "./dialect.ts"
import { persistently } from "./errors.ts"

export const makeMarks = (sql: Sql): StoreMarks => ({
  names: Effect.map(persistently(sql<{ name: string }>`SELECT name FROM duplex_marks`), (rows) =>
    rows.map(({ name }) => name)
  ),
  read: (name) =>
    Effect.map(
      persistently(sql<{ text: string }>`SELECT text FROM duplex_marks WHERE name = ${name}`),
      ([row]) => row?.text
    ),
  write: (name, text, options) =>
    Effect.asVoid(
      persistently(sql`INSERT INTO duplex_marks VALUES (${name}, ${text})
        ON CONFLICT (name) DO ${sql.literal(options?.unlessThere === true ? "NOTHING" : "UPDATE SET text = excluded.text")}`)
    ),
  remove: (name) => Effect.asVoid(persistently(sql`DELETE FROM duplex_marks WHERE name = ${name}`))
})
