import { Effect } from "effect"
import { systemMessage } from "#common/text"
import type { Sql } from "./dialect.ts"
import { persistently } from "./errors.ts"

/**
 * Takes from everyone but their owner the right to SQLite's files. Those that SQLite makes later get the database's mode.
 * The client is the user's and comes with no `FileSystem`, so this uses the runtime's own.
 */
export const makePrivate = Effect.fnUntraced(function* (sql: Sql) {
  const [main] = yield* persistently(sql<{ file: string }>`SELECT file FROM pragma_database_list WHERE name = 'main'`)
  const fs = globalThis.process?.getBuiltinModule?.("node:fs")
  if (!main?.file || fs === undefined) return
  const restrict = () => {
    for (const path of ["", "-wal", "-shm", "-journal"].map((suffix) => main.file + suffix)) {
      const mode = fs.statSync(path, { throwIfNoEntry: false })?.mode ?? 0
      if ((mode & 0o077) !== 0) fs.chmodSync(path, mode & 0o600)
    }
  }
  // Only a file's owner can change its mode.
  yield* Effect.catch(Effect.try(restrict), (error) =>
    Effect.annotateLogs(Effect.logWarning("Other users can read the database"), { cause: systemMessage(error) })
  )
})
