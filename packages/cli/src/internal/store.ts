import { join } from "node:path"
import { Context, Effect, FileSystem, Layer, Schema, Stream } from "effect"
import { EventStore, Harness } from "effect-duplex"
import { type SessionEvent, SessionId } from "effect-duplex/protocol"
import { JsonlStore, Redaction, SqlStore } from "effect-duplex/stores"
import { looksLikeAddress } from "#stores/address"
import { isDatabase, openDatabase } from "./database.ts"
import { refuse } from "./terminal.ts"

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

/** For a command that holds calls of its own. It leaves the store's others alone, and words a failure itself. */
export const ownCallsOnly = { sweepEvery: Infinity, onFailure: () => Effect.void }

const isId = Schema.is(SessionId)

const logOf = <E>(place: string, read: (pcm: boolean) => Stream.Stream<SessionEvent, E>) => ({
  events: read(true),
  skimmed: skim(read),
  place
})

const logInFile = (path: string, files: Context.Context<FileSystem.FileSystem>) => ({
  ...logOf(path, (pcm) => Stream.provideContext(JsonlStore.readFile(path, { pcm }), files)),
  notes: undefined
})

const open = Effect.fnUntraced(function* (location: string, mustExist: boolean, redact?: Redaction.Redact) {
  const sql = isDatabase(location) ? yield* openDatabase(location, mustExist) : undefined
  if (sql === undefined && (location.trim() === "" || looksLikeAddress(location))) {
    return yield* refuse("--store takes a folder, sqlite:FILE or a postgres:// URL, with no quotes or spaces around it")
  }
  const files = yield* Effect.context<FileSystem.FileSystem>()
  const plain = sql
    ? Layer.provide(SqlStore.layer, Layer.succeedContext(sql))
    : JsonlStore.layer({ directory: location })
  const services = yield* Layer.build(redact === undefined ? plain : Layer.provide(Redaction.layer(redact), plain))
  const logs = Context.get(services, EventStore)
  if (mustExist) yield* logs.exists
  const placeOf = (sessionId: string) =>
    sql === undefined ? join(location, `${sessionId}.jsonl`) : `${sessionId}, in the database`
  return {
    sql,
    logs,
    services,
    /** What to call it in a message. */
    place: location.startsWith("postgres") && sql !== undefined ? "the database" : location,
    /** Where a person finds a session's log. */
    placeOf,
    harness: Layer.provide(Harness.layer(ownCallsOnly), Layer.succeedContext(services)),
    /** What could be an id is one, and anything else is a path. */
    open: (name: string) =>
      isId(name)
        ? { ...logOf(placeOf(name), (pcm) => logs.read(name, { pcm })), notes: logs.notes.read(name) }
        : logInFile(name, files)
  }
})

export type Store = Effect.Success<ReturnType<typeof open>>

/** The store that `--store` names, for the scope. It is made if it does not exist. */
export const openStore = (location: string) => open(location, false)

/** The same for a command that holds no call. It fails if there is no such store, and makes none. */
export const openExisting = (location: string, redact?: Redaction.Redact) => open(location, true, redact)

/** Gives what opens each of these logs. Paths need no store. */
export const openRecordings = Effect.fnUntraced(function* (location: string, names: ReadonlyArray<string>) {
  if (names.some((name) => isId(name))) return (yield* openExisting(location)).open
  const files = yield* Effect.context<FileSystem.FileSystem>()
  return (path: string) => logInFile(path, files)
})

/** One log, by its id or its path. */
export const openRecording = (location: string, name: string) =>
  Effect.map(openRecordings(location, [name]), (openLog) => openLog(name))
