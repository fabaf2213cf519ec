/**
 * A session's notes, in `<sessionId>.notes.json`. The file is replaced whole, under a lock of its own.
 */
import { Effect, type FileSystem, Schedule, Schema, Semaphore } from "effect"
import type { Note } from "#harness"
import type { StoreError } from "effect-duplex/protocol"
import { utf8Length } from "#common/text"
import { storeError } from "../contract.ts"
import { deleteFile, fileError, type Folder, jsonDecoder, readText } from "./folder.ts"
import type { LockOptions, TakeLock } from "./lock.ts"
import { readFirst } from "./reader.ts"

const formatVersion = 1
const maxFileBytes = 16 * 1024 * 1024
/** Another process's write is waited for, for about ten seconds. */
const whileLocked = { schedule: Schedule.jittered(Schedule.spaced(20)), times: 500 }

const { Array, Boolean, Finite, Int, Json, optional, String, Struct } = Schema

const decodeVersion = jsonDecoder(Struct({ formatVersion: Int }))

const StoredNote = Struct({
  name: String,
  version: Int,
  attempts: Int,
  dueAtMs: optional(Finite),
  value: optional(Json),
  error: optional(String),
  failed: optional(Boolean)
})

/** `startedAtMs` is the log's. It tells the notes of a log that was deleted by hand from those of a new log with its id. */
const decodeFile = jsonDecoder(Struct({ startedAtMs: optional(Finite), notes: Array(StoredNote) }))

/** The notes in a file, if there is one and it belongs to the log that started at that time. */
export const readNotes = Effect.fnUntraced(function* (
  fs: FileSystem.FileSystem,
  path: string,
  startedAtMs: number | undefined
): Effect.fn.Return<ReadonlyArray<Note>, StoreError> {
  const text = yield* readText(fs, path)
  if (text === undefined) return []
  if ((yield* decodeVersion(path, text)).formatVersion > formatVersion) {
    return yield* storeError("NewerFormat", `${path} has a newer format than this release reads: upgrade effect-duplex`)
  }
  const file = yield* decodeFile(path, text)
  const isOthers = file.startedAtMs !== undefined && startedAtMs !== undefined && file.startedAtMs !== startedAtMs
  return isOthers ? [] : file.notes
})

export type Notes = ReturnType<typeof makeNotes>

export const deleteNotes = ({ fs, pathOf }: Folder, sessionId: string): Effect.Effect<void, StoreError> =>
  Effect.andThen(deleteFile(fs, pathOf(sessionId, "notesDraft")), deleteFile(fs, pathOf(sessionId, "notes")))

export const makeNotes = (folder: Folder, takeLock: TakeLock) => {
  const { fs, pathOf } = folder
  /** Writers in this process queue here, and need not poll the lock. */
  const queues = new Map<string, { readonly turn: Semaphore.Semaphore; length: number }>()

  /** Keeps every other writer from the session's notes, for the scope. */
  const lock = Effect.fnUntraced(function* (sessionId: string, options: LockOptions) {
    const queue = queues.get(sessionId) ?? { turn: Semaphore.makeUnsafe(1), length: 0 }
    queues.set(sessionId, queue)
    queue.length++
    yield* Effect.addFinalizer(() => Effect.sync(() => --queue.length === 0 && queues.delete(sessionId)))
    yield* Effect.acquireRelease(queue.turn.take(1), () => queue.turn.release(1), { interruptible: true })
    const isHeld = (error: StoreError) => error.reason._tag === "WriterAlive"
    return yield* Effect.retry(takeLock(pathOf(sessionId, "notesLock"), options), { ...whileLocked, while: isHeld })
  })

  /** When the log started, if that can be read. A damaged log can have notes too. */
  const startOf = (sessionId: string) =>
    readFirst(fs, pathOf(sessionId, "log")).pipe(
      Effect.map((first) => first?.recordedAtMs),
      Effect.catchIf(
        ({ reason }) => reason._tag === "Damaged" || reason._tag === "NewerFormat",
        () => Effect.undefined
      )
    )

  const write = Effect.fnUntraced(function* (sessionId: string, note: Note) {
    const [log, path, draft] = [pathOf(sessionId, "log"), pathOf(sessionId, "notes"), pathOf(sessionId, "notesDraft")]
    yield* Effect.mapError(fs.access(log), fileError("read", log))
    const held = yield* lock(sessionId, { isFinished: () => false })
    const startedAtMs = yield* startOf(sessionId)
    const before = yield* readNotes(fs, path, startedAtMs)
    const at = before.findIndex(({ name }) => name === note.name)
    if (note.version !== (before[at]?.version ?? 0) + 1) return false
    const notes = at < 0 ? [...before, note] : before.with(at, note)
    const text = `${JSON.stringify({ formatVersion, startedAtMs, notes })}\n`
    if (utf8Length(text) > maxFileBytes) {
      return yield* storeError("Unavailable", `The notes of ${sessionId} would be larger than ${maxFileBytes} bytes`)
    }
    yield* folder.replace(path, draft, (add) => Effect.andThen(add(text), held.confirm))
    return true
  }, Effect.scoped)

  const read = (sessionId: string) =>
    Effect.flatMap(startOf(sessionId), (atMs) => readNotes(fs, pathOf(sessionId, "notes"), atMs))

  return { read, write, startOf, lock }
}
