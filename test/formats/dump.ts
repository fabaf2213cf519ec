import { execFileSync } from "node:child_process"
import { writeFileSync } from "node:fs"
import { join } from "node:path"
import { SqliteClient } from "@effect/sql-sqlite-node"
import { Effect, Layer } from "effect"
import { SqlStore } from "effect-duplex/stores"
import { tempDirectory } from "../support/files.ts"
import { pgClient, postgres } from "../support/postgres.ts"

/** Runs `write` on an empty store of each dialect, and leaves the dumps in `directory`. */
export const dumpDatabases = Effect.fnUntraced(function* (directory, write, moves = Layer.empty) {
  const writeTo = (client) =>
    Effect.provide(Effect.scoped(write), Layer.provide(SqlStore.layer, [client, moves]), { local: true })

  const server = yield* postgres
  const url = yield* server.database
  yield* writeTo(pgClient(url))
  const { stdout } = yield* server.run("pg_dump", "--no-owner", "--rows-per-insert=1000", url)
  // Without comments and psql's own commands, any client can run it. Empty lines within a value must stay.
  const tidied = stdout.replace(/'[^']*'|^(--|\\).*\n|^\n/gm, (match) => (match.startsWith("'") ? match : ""))
  writeFileSync(join(directory, "postgres.sql"), tidied)

  const filename = join(yield* tempDirectory, "calls.db")
  yield* writeTo(SqliteClient.layer({ filename }))
  writeFileSync(join(directory, "sqlite.sql"), execFileSync("sqlite3", [filename, ".dump"]))
})
