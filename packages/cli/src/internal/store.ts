import { join } from "node:path"
import { Context, Effect, FileSystem, Layer, Schema, Stream } from "effect"
import { EventStore, Harness } from "effect-duplex"
import { SessionId } from "effect-duplex/protocol"
import { JsonlStore, Redaction, SqlStore } from "effect-duplex/stores"
import { databaseLayer } from "./database.ts"
import { CommandError } from "./terminal.ts"

/** The store that `--store` names, for the scope. */
export const openStore = Effect.fnUntraced(function* (location: string, redact?: Redaction.Redact) {
  const database = databaseLayer(location)
  if (database === undefined && /^([a-z]+:\/\/|$)/.test(location)) {
    return yield* new CommandError({ message: "--store takes a folder, sqlite:FILE or a postgres:// URL" })
  }
  const sql = database && (yield* Layer.build(database))
  const files = yield* Effect.context<FileSystem.FileSystem>()
  const plain =
    sql === undefined
      ? JsonlStore.layer({ directory: location })
      : Layer.provide(SqlStore.layer, Layer.succeedContext(sql))
  const services = yield* Layer.build(redact === undefined ? plain : Layer.provide(Redaction.layer(redact), plain))
  const logs = Context.get(services, EventStore)
  const placeOf = (sessionId: string) =>
    sql === undefined ? join(location, `${sessionId}.jsonl`) : `${sessionId}, in the database`
  return {
    sql,
    logs,
    services,
    /** Where a person finds a session's log. */
    placeOf,
    /** For a command that holds calls of its own, and leaves the store's others alone. */
    harness: Layer.provide(Harness.layer({ sweepEvery: Infinity }), Layer.succeedContext(services)),
    /** What could be an id is one, and anything else is a path. */
    open: (name: string) =>
      Schema.is(SessionId)(name)
        ? { events: logs.read(name), place: placeOf(name), notes: logs.notes?.read(name) }
        : { events: Stream.provideContext(JsonlStore.readFile(name), files), place: name }
  }
})

export type Store = Effect.Success<ReturnType<typeof openStore>>
