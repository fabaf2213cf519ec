import { Effect } from "effect"
import type { StoreError } from "effect-duplex/protocol"
import type { StoreMarks } from "#harness"
import type { Sql } from "./dialect.ts"
import { persistently } from "./errors.ts"

/** An erasure's mark names its calls, so a removed one is taken out of the files by `scrub`. */
export const makeMarks = (sql: Sql, scrub: Effect.Effect<void, StoreError> = Effect.void): StoreMarks => ({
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
  remove: (name) => Effect.andThen(persistently(sql`DELETE FROM duplex_marks WHERE name = ${name}`), scrub)
})
