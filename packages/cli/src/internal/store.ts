import { join } from "node:path"
import { Context, Effect, FileSystem, Layer, Schema, Stream } from "effect"
import { EventStore, Harness } from "effect-duplex"
import { type SessionEvent, SessionId } from "effect-duplex/protocol"
import { JsonlStore, Redaction, SqlStore } from "effect-duplex/stores"
import { databaseLayer } from "./database.ts"
import { CommandError } from "./terminal.ts"

/** A log without its samples, unless they are needed to tell which audio is audible. Our own records say that. */
const skim = <E>(read: (pcm: boolean) => Stream.Stream<SessionEvent, E>) =>
  Stream.suspend(() => {
    let unmarked: SessionEvent | undefined
    const marked = Stream.takeWhile(read(false), (event) => {
      if ("chunk" in event && event.chunk.audible === undefined) unmarked = event
      return unmarked === undefined
    })
    const rest = Stream.suspend(() => (unmarked ? Stream.drop(read(true), unmarked.sequence - 1) : Stream.empty))
    return Stream.concat(marked, rest)
  })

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
    open: (name: string) => {
      const isId = Schema.is(SessionId)(name)
      const read = (pcm: boolean) =>
        isId ? logs.read(name, { pcm }) : Stream.provideContext(JsonlStore.readFile(name, { pcm }), files)
      const notes = isId ? logs.notes?.read(name) : undefined
      return { events: read(true), skimmed: skim(read), place: isId ? placeOf(name) : name, notes }
    }
  }
})

export type Store = Effect.Success<ReturnType<typeof openStore>>
