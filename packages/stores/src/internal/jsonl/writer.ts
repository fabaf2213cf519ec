import { Effect, Exit, type FileSystem, Scope } from "effect"
import type { LogWriter } from "#harness"
import { type LogFormat, StoreError } from "effect-duplex/protocol"
import { PersistenceTimeout } from "#harness/base/limits"
import * as Contract from "../contract.ts"
import { amendLog } from "./amend.ts"
import { fileError, type Folder } from "./folder.ts"
import { apartFromSamples, TrackWriter } from "./tracks.ts"
import type { Lock, TakeLock } from "./lock.ts"
import type { IndexFiles } from "./search/files.ts"
import { newline, readTail } from "./reader.ts"

const encoder = new TextEncoder()

/** Gives the log, open for appending, and the epoch to write it under. It is run once the lock is held. */
export type Opener = (
  lock: Lock
) => Effect.Effect<{ readonly file: FileSystem.File; readonly epoch: number }, StoreError, Scope.Scope>

/**
 * Returns a function that locks a log, cuts off a torn last line, and opens a writer for the scope. `roomForAudio` fails
 * while the disk's last room is being kept for words.
 */
export const makeWriters = (
  folder: Folder,
  takeLock: TakeLock,
  roomForAudio: Effect.Effect<void, StoreError>,
  index: Pick<IndexFiles, "scrub">
) => {
  const { fs, pathOf } = folder
  const mayAddAudio = PersistenceTimeout.use((timeoutMs) => (timeoutMs === Infinity ? roomForAudio : Effect.void))

  return Effect.fnUntraced(function* (
    sessionId: string,
    opener: Opener
  ): Effect.fn.Return<LogWriter, StoreError, Scope.Scope> {
    const path = pathOf(sessionId, "log")
    const failed = Effect.mapError(fileError("write", path))
    let last: { readonly sequence: number; readonly type: string } | undefined
    /** Whether the file may end in something other than `last` and a line break. */
    let unsure = true
    let open = true
    const hasEnded = () => last?.type === "session.ended"
    const lock = yield* takeLock(pathOf(sessionId, "logLock"), { isFinished: hasEnded })
    const scope = yield* Effect.scope
    /** An amendment replaces the file, which is then opened again. */
    let fileScope: Scope.Closeable | undefined = Scope.forkUnsafe(scope)
    const opened = yield* Scope.provide(opener(lock), fileScope)
    let { file } = opened
    const caller = new TrackWriter(folder, pathOf(sessionId, "audio.input"), scope)
    const agent = new TrackWriter(folder, pathOf(sessionId, "audio.output"), scope)
    yield* Effect.addFinalizer(() => Effect.sync(() => void (open = false)))

    const mend = Effect.gen(function* () {
      if (fileScope === undefined) {
        const next = Scope.forkUnsafe(scope)
        file = yield* Scope.provide(failed(fs.open(path, { flag: "a+" })), next)
        fileScope = next
      }
      const tail = yield* readTail(file, path)
      last = tail.last
      if (hasEnded()) return
      yield* lock.confirm
      // By path: Windows does not truncate a file through a handle that appends.
      yield* failed(fs.truncate(path, tail.end))
      if (last !== undefined) yield* failed(file.writeAll(Uint8Array.of(newline)))
      unsure = false
    }).pipe(
      // A truncation that outlived the lock would cut off the next writer's records.
      Effect.uninterruptible
    )

    const write = (batch: ReadonlyArray<LogFormat.StoredEvent>): Effect.Effect<void, StoreError> => {
      const fresh = Contract.unwritten(batch, last?.sequence ?? 0)
      if (fresh instanceof StoreError) return Effect.fail(fresh)
      const { sequence, type } = fresh.at(-1) ?? last ?? { sequence: 0, type: "" }
      const { chunks, records } = apartFromSamples(fresh)
      const hasAudio = chunks["audio.input"].length + chunks["audio.output"].length > 0
      // Samples go first, so a line never points to some that are not there.
      return (hasAudio ? mayAddAudio : Effect.void).pipe(
        Effect.flatMap(() => caller.add(chunks["audio.input"])),
        Effect.flatMap(() => agent.add(chunks["audio.output"])),
        Effect.flatMap(() => {
          unsure = true
          let lines = ""
          for (const record of records) lines += `${JSON.stringify(record)}\n`
          return failed(file.writeAll(encoder.encode(lines)))
        }),
        Effect.flatMap(() => {
          unsure = false
          last = { sequence, type }
          // A writer that was paused until it lost the lock has written to a file that is no longer the log.
          return lock.isFresh() ? Effect.void : lock.confirm
        }),
        // A write that is under way cannot be called back, so the files and the lock are kept until it is over.
        Effect.uninterruptible
      )
    }

    const amend = Effect.fnUntraced(function* (changed: ReadonlyArray<LogFormat.StoredEvent>) {
      if (!open) return yield* Contract.takenOver(sessionId)
      yield* lock.confirm
      const { chunks, records } = apartFromSamples(changed)
      yield* Effect.all([caller.add(chunks["audio.input"]), agent.add(chunks["audio.output"])])
      yield* Effect.all([caller.sync(), agent.sync()])
      if (fileScope !== undefined) yield* Scope.close(fileScope, Exit.void)
      ;[fileScope, unsure] = [undefined, true]
      yield* Effect.onExit(amendLog(folder, sessionId, lock, records), () => mend)
      yield* index.scrub(sessionId)
    }, Effect.uninterruptible)

    yield* mend
    if (hasEnded()) return yield* Contract.ended(sessionId)
    const mendAndWrite: typeof write = (batch) => (unsure ? Effect.andThen(mend, () => write(batch)) : write(batch))
    return {
      epoch: opened.epoch,
      amend,
      lastSequence: last?.sequence ?? 0,
      append: (batch) =>
        Effect.suspend(() => {
          if (!open) return Effect.fail(Contract.takenOver(sessionId))
          return lock.isFresh() ? mendAndWrite(batch) : Effect.andThen(lock.confirm, () => mendAndWrite(batch))
        }),
      flush: Effect.suspend(() =>
        open
          ? Effect.all([caller.sync(), agent.sync(), failed(file.sync), lock.confirm], { discard: true })
          : Effect.fail(Contract.takenOver(sessionId))
      )
    }
  })
}
