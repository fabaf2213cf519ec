import { Effect, Stream } from "effect"
import * as Contract from "../contract.ts"
import { deleteFile, fileError, type Folder, isMissing, isOutOfRoom, replaceFile } from "./folder.ts"
import type { IndexFiles } from "./search/files.ts"
import type { TakeLock } from "./lock.ts"
import { deleteNotes, type Notes } from "./notes.ts"
import { readLast, readLog } from "./reader.ts"

/** Deleting and stripping a log. Both take the writer's lock, so neither can touch a live session. */
export const makeRetention = (folder: Folder, takeLock: TakeLock, notes: Notes, index: IndexFiles) => {
  const { fs, pathOf } = folder

  const remove = Effect.fnUntraced(function* (sessionId: string) {
    const path = pathOf(sessionId, "log")
    const deleteRest = Effect.andThen(deleteFile(fs, pathOf(sessionId, "logDraft")), deleteNotes(folder, sessionId))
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
  const strip = Effect.fnUntraced(
    function* (sessionId: string) {
      const [path, draft] = [pathOf(sessionId, "log"), pathOf(sessionId, "logDraft")]
      if ((yield* readLast(fs, path))?.type !== "session.ended") return yield* Contract.notEnded(sessionId)
      const lock = yield* takeLock(pathOf(sessionId, "logLock"), { isFinished: () => true })
      yield* replaceFile(fs, { path, draft }, (file) =>
        Stream.runForEachArray(readLog(fs, path), (events) => {
          const lines = events.map((event) => `${JSON.stringify(Contract.stripped(event))}\n`)
          return Effect.mapError(file.writeAll(new TextEncoder().encode(lines.join(""))), fileError("write", draft))
        }).pipe(Effect.andThen(lock.confirm))
      )
      yield* folder.sync
    },
    Effect.scoped,
    (effect, sessionId) =>
      Effect.catchIf(effect, isOutOfRoom, (error) => {
        const advice = `There is no room for the stripped copy of ${sessionId}: free some space, or delete it instead`
        return Effect.fail(Contract.storeError("Unavailable", `${advice}. ${error.message}`, error.cause))
      })
  )

  return { remove, strip }
}
