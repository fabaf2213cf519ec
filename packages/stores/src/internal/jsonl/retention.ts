import { Effect, Stream } from "effect"
import type { LogFormat, StoreError } from "effect-duplex/protocol"
import * as Contract from "../contract.ts"
import { amendLog } from "./amend.ts"
import { deleteFile, fileError, type Folder, isMissing, isOutOfRoom } from "./folder.ts"
import type { IndexFiles } from "./search/files.ts"
import type { TakeLock } from "./lock.ts"
import { deleteNotes, type Notes } from "./notes.ts"
import { readLast, readLog } from "./reader.ts"
import { settled, sides } from "./tracks.ts"

/** Deleting, stripping and amending a log. Each takes the writer's lock, so none can touch a live session. */
export const makeRetention = (folder: Folder, takeLock: TakeLock, notes: Notes, index: IndexFiles) => {
  const { fs, pathOf } = folder

  const deleteAudio = (sessionId: string) =>
    Effect.forEach(["logDraft", ...sides] as const, (kind) => deleteFile(fs, pathOf(sessionId, kind)))

  const remove = Effect.fnUntraced(function* (sessionId: string) {
    const path = pathOf(sessionId, "log")
    const deleteRest = Effect.andThen(deleteAudio(sessionId), deleteNotes(folder, sessionId))
    // A log that was deleted by hand, or by a process that then died, may have left something behind.
    yield* Effect.tapError(Effect.mapError(fs.access(path), fileError("read", path)), (error) =>
      isMissing(error) ? Effect.andThen(deleteRest, index.scrub(sessionId)) : Effect.void
    )
    let gone = false
    const options = { isFinished: () => gone, evenIfFull: true }
    yield* takeLock(pathOf(sessionId, "logLock"), options)
    yield* notes.lock(sessionId, options)
    yield* Effect.uninterruptible(
      Effect.gen(function* () {
        yield* deleteRest
        yield* deleteFile(fs, path)
        gone = true
        yield* index.scrub(sessionId)
      })
    )
    yield* folder.sync
  }, Effect.scoped)

  /** The index holds no audio, so it needs no scrubbing. */
  const strip = Effect.fnUntraced(function* (sessionId: string) {
    const path = pathOf(sessionId, "log")
    if ((yield* readLast(fs, path))?.type !== "session.ended") return yield* Contract.notEnded(sessionId)
    const advice = `There is no room for the stripped copy of ${sessionId}: free some space, or delete it instead`
    const advise = Effect.mapError((error: StoreError) =>
      isOutOfRoom(error) ? Contract.unavailableAs(advice)(error) : error
    )
    // First, so that a log which says that it has no audio never has any, and to make room.
    yield* Effect.forEach(sides, (side) => deleteFile(fs, pathOf(sessionId, side)))
    const lock = yield* advise(takeLock(pathOf(sessionId, "logLock"), { isFinished: () => true }))
    const lines = Stream.map(readLog(fs, path), (event) => `${JSON.stringify(Contract.stripped(settled(event)))}\n`)
    yield* folder
      .replace(path, pathOf(sessionId, "logDraft"), (write) =>
        Effect.andThen(
          Stream.runForEachArray(lines, (some) => write(some.join(""))),
          lock.confirm
        )
      )
      .pipe(advise)
  }, Effect.scoped)

  /** Samples that are given stay in their lines. */
  const amend = Effect.fnUntraced(function* (sessionId: string, records: ReadonlyArray<LogFormat.StoredEvent>) {
    const last = yield* readLast(fs, pathOf(sessionId, "log"))
    if (last?.type !== "session.ended") return yield* Contract.notEnded(sessionId)
    const lock = yield* takeLock(pathOf(sessionId, "logLock"), { isFinished: () => true })
    yield* Effect.andThen(amendLog(folder, sessionId, lock, records), index.scrub(sessionId))
  }, Effect.scoped)

  return { remove, strip, amend }
}
