import { Effect, type FileSystem, type Scope } from "effect"
import type { LogWriter } from "#harness"
import { type LogFormat, StoreError } from "effect-duplex/protocol"
import * as Contract from "../contract.ts"
import { fileError, type Folder } from "./folder.ts"
import { encodeLines } from "./lines.ts"
import type { Lock, TakeLock } from "./lock.ts"
import { newline, readTail } from "./reader.ts"

/** Write buffers are used again: an ordinary batch fits in one, and allocating it would cost more than filling it. */
const spareBytes = 192 * 1024
const maxSpare = 24

/** Gives the log, open for appending, and the epoch to write it under. It is run once the lock is held. */
export type Opener = (
  lock: Lock
) => Effect.Effect<{ readonly file: FileSystem.File; readonly epoch: number }, StoreError, Scope.Scope>

/** Returns a function that locks a log, cuts off a torn last line, and opens a writer for the scope. */
export const makeWriters = ({ fs, pathOf }: Folder, takeLock: TakeLock) => {
  const spare: Array<Uint8Array> = []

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
    const { epoch, file } = yield* opener(lock)
    yield* Effect.addFinalizer(() => Effect.sync(() => void (open = false)))

    const mend = Effect.gen(function* () {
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
      const buffer = spare.pop() ?? new Uint8Array(spareBytes)
      unsure = true
      // A write that is under way cannot be called back, so the file and the lock are kept until it is over.
      return Effect.uninterruptible(
        Effect.matchEffect(file.writeAll(encodeLines(fresh, buffer)), {
          onFailure: (error) => Effect.fail(fileError("write", path)(error)),
          onSuccess() {
            if (spare.length < maxSpare) spare.push(buffer)
            unsure = false
            last = { sequence, type }
            // A writer that was paused until it lost the lock has written to a file that is no longer the log.
            return lock.isFresh() ? Effect.void : lock.confirm
          }
        })
      )
    }

    yield* mend
    if (hasEnded()) return yield* Contract.ended(sessionId)
    const mendAndWrite: typeof write = (batch) => (unsure ? Effect.andThen(mend, () => write(batch)) : write(batch))
    return {
      epoch,
      lastSequence: last?.sequence ?? 0,
      append: (batch) =>
        Effect.suspend(() => {
          if (!open) return Effect.fail(Contract.takenOver(sessionId))
          return lock.isFresh() ? mendAndWrite(batch) : Effect.andThen(lock.confirm, () => mendAndWrite(batch))
        }),
      flush: Effect.suspend(() =>
        open ? Effect.andThen(failed(file.sync), lock.confirm) : Effect.fail(Contract.takenOver(sessionId))
      )
    }
  })
}
