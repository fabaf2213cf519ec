/**
 * The folder of a JSONL store: what its files are called, and what can be asked of it as a whole.
 */
import { Effect, type FileSystem, type PlatformError, type Scope } from "effect"
import type { StoreError } from "effect-duplex/protocol"
import { systemMessage } from "#common/text"
import { isSessionId, storeError } from "../contract.ts"

/** What follows the session's id in the name of each of its files. Locks add `.<n>.lock` to their stem. */
export const suffixes = {
  log: ".jsonl",
  /** A log's replacement, until it is whole. Every release deletes a file of this name with the log. */
  logDraft: ".stripping",
  logLock: "",
  notes: ".notes.json",
  notesDraft: ".notes.tmp",
  notesLock: ".notes"
}

export type FileKind = keyof typeof suffixes

export interface Folder {
  readonly fs: FileSystem.FileSystem
  readonly directory: string
  readonly pathOf: (sessionId: string, kind: FileKind) => string
  /** Makes it, if it does not exist. */
  readonly make: Effect.Effect<void, StoreError>
  /** The names in it. A folder that does not exist has none. */
  readonly names: Effect.Effect<ReadonlyArray<string>, StoreError>
  /** Without this a power cut can lose a file's name, however well its content was synced. */
  readonly sync: Effect.Effect<void, StoreError>
}

export const isMissing = (error: PlatformError.PlatformError | StoreError) => error.reason._tag === "NotFound"

/** Says what the operating system said, and of which path. */
export const fileError = (doing: string, path: string) => (error: PlatformError.PlatformError) =>
  storeError(
    isMissing(error) && doing === "read" ? "NotFound" : "Unavailable",
    `Cannot ${doing} ${path}: ${systemMessage(error)}`,
    error
  )

/** Whether the disk is full, or a quota or a limit on file size was reached. */
export const isOutOfRoom = (error: StoreError) => /\((ENOSPC|EDQUOT|EFBIG)\)$/.test(error.message)

/** The sessions that have a file of that kind among `names`. */
export const idsIn = (names: ReadonlyArray<string>, kind: FileKind): Array<string> =>
  names
    .filter((name) => name.endsWith(suffixes[kind]))
    .map((name) => name.slice(0, -suffixes[kind].length))
    .filter((id) => isSessionId(id))

export const deleteFile = (fs: FileSystem.FileSystem, path: string): Effect.Effect<void, StoreError> =>
  Effect.mapError(fs.remove(path, { force: true }), fileError("delete", path))

/** Gives `draft` the name `path` once `fill` has made it whole and it is synced. Otherwise the draft is deleted. */
export const replaceFile = (
  fs: FileSystem.FileSystem,
  { draft, path }: { readonly draft: string; readonly path: string },
  fill: (file: FileSystem.File) => Effect.Effect<void, StoreError, Scope.Scope>
): Effect.Effect<void, StoreError> =>
  Effect.gen(function* () {
    const failed = Effect.mapError(fileError("write", draft))
    yield* Effect.scoped(
      Effect.flatMap(failed(fs.open(draft, { flag: "w", mode: 0o600 })), (file) =>
        Effect.andThen(fill(file), failed(file.sync))
      )
    )
    yield* Effect.uninterruptible(failed(fs.rename(draft, path)))
  }).pipe(Effect.onError(() => Effect.ignore(deleteFile(fs, draft))))

export const makeFolder = (fs: FileSystem.FileSystem, directory: string): Folder => {
  const prefix = `${directory.replace(/[\\/]$/, "")}/`
  return {
    fs,
    directory,
    pathOf: (sessionId, kind) => prefix + sessionId + suffixes[kind],
    make: Effect.mapError(
      fs.makeDirectory(directory, { recursive: true, mode: 0o700 }),
      fileError("create the store's folder", directory)
    ),
    names: fs.readDirectory(directory).pipe(
      Effect.catchIf(isMissing, () => Effect.succeed([])),
      Effect.mapError(fileError("list", directory))
    ),
    sync: Effect.scoped(Effect.flatMap(fs.open(directory), (handle) => handle.sync)).pipe(
      // Windows has no such call.
      Effect.catchIf(
        (error) => /EPERM|EISDIR|EINVAL|ENOTSUP/.test(String(error.cause)),
        () => Effect.void
      ),
      Effect.mapError(fileError("sync", directory))
    )
  }
}
