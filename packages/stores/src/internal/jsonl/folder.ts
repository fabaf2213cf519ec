/**
 * The folder of a JSONL store: what its files are called, and what can be asked of it as a whole.
 */
import { Effect, type FileSystem, type PlatformError, Schema } from "effect"
import { StoreError } from "effect-duplex/protocol"
import { oneLine, systemMessage } from "#common/text"
import { isSessionId, storeError } from "../contract.ts"

/** What follows the session's id in the name of each of its files. Locks add `.<n>.lock` to their stem. */
export const suffixes = {
  log: ".jsonl",
  /** A log's replacement, until it is whole. Every release deletes a file of this name with the log. */
  logDraft: ".stripping",
  logLock: "",
  "audio.input": ".caller.audio",
  "audio.output": ".agent.audio",
  notes: ".notes.json",
  notesDraft: ".notes.tmp",
  notesLock: ".notes",
  /** These follow the name of a mark. */
  mark: ".mark",
  markDraft: ".mark.tmp"
}

type FileKind = keyof typeof suffixes

export type Folder = ReturnType<typeof makeFolder>

export const isMissing = (error: PlatformError.PlatformError | StoreError) => error.reason._tag === "NotFound"

/** Says what the operating system said, and of which path. */
export const fileError = (doing: string, path: string) => (error: PlatformError.PlatformError) =>
  new StoreError({
    reason: { _tag: isMissing(error) && doing === "read" ? "NotFound" : "Unavailable" },
    message: `Cannot ${doing} ${path}: ${systemMessage(error)}`,
    cause: error,
    outOfRoom: /\((ENOSPC|EDQUOT|EFBIG)\)$/.test(systemMessage(error))
  })

/** Whether the disk is full, or a quota or a limit on file size was reached. */
export const isOutOfRoom = (error: StoreError) => error.outOfRoom === true

/** The sessions that have a file of that kind among `names`. */
export const idsIn = (names: ReadonlyArray<string>, kind: FileKind): Array<string> =>
  names
    .filter((name) => name.endsWith(suffixes[kind]))
    .map((name) => name.slice(0, -suffixes[kind].length))
    .filter((id) => isSessionId(id))

export const deleteFile = (fs: FileSystem.FileSystem, path: string): Effect.Effect<void, StoreError> =>
  Effect.mapError(fs.remove(path, { force: true }), fileError("delete", path))

/** A file's text, if there is such a file. */
export const readText = (fs: FileSystem.FileSystem, path: string) =>
  Effect.mapError(
    Effect.catchIf(fs.readFileString(path), isMissing, () => Effect.undefined),
    fileError("read", path)
  )

/** Decodes the JSON text of the file at a path, which is damaged if it does not fit. */
export const jsonDecoder = <A>(schema: Schema.Codec<A, unknown>) => {
  const decode = Schema.decodeUnknownEffect(Schema.fromJsonString(schema))
  return (path: string, text: string) =>
    Effect.mapError(decode(text), ({ message }) => storeError("Damaged", `${path}: ${oneLine(message)}`))
}

/** Adds to a draft. */
type Write = (content: string | Uint8Array) => Effect.Effect<void, StoreError>

export const makeFolder = (fs: FileSystem.FileSystem, directory: string) => {
  const prefix = `${directory.replace(/[\\/]$/, "")}/`

  /** Without this a power cut can lose a file's name, however well its content was synced. */
  const sync = Effect.scoped(Effect.flatMap(fs.open(directory), (handle) => handle.sync)).pipe(
    // Windows has no such call.
    Effect.catchIf(
      (error) => /EPERM|EISDIR|EINVAL|ENOTSUP/.test(String(error.cause)),
      () => Effect.void
    ),
    Effect.mapError(fileError("sync", directory))
  )

  /** Gives `draft` the name `path`, durably, once `fill` has made it whole. Otherwise the draft is deleted. */
  const replace = (path: string, draft: string, fill: (write: Write) => Effect.Effect<void, StoreError>) => {
    const failed = Effect.mapError(fileError("write", draft))
    return failed(fs.open(draft, { flag: "w", mode: 0o600 })).pipe(
      Effect.tap((file) =>
        fill((more) => failed(file.writeAll(typeof more === "string" ? new TextEncoder().encode(more) : more)))
      ),
      Effect.tap((file) => failed(file.sync)),
      Effect.scoped,
      Effect.andThen(() => Effect.uninterruptible(failed(fs.rename(draft, path)))),
      Effect.onError(() => Effect.ignore(deleteFile(fs, draft))),
      Effect.andThen(sync)
    )
  }

  return {
    fs,
    directory,
    sync,
    replace,
    pathOf: (sessionId: string, kind: FileKind) => prefix + sessionId + suffixes[kind],
    /** Makes it, if it does not exist. */
    make: Effect.mapError(
      fs.makeDirectory(directory, { recursive: true, mode: 0o700 }),
      fileError("create the store's folder", directory)
    ),
    /** The names in it. A folder that does not exist has none. */
    names: fs.readDirectory(directory).pipe(
      Effect.catchIf(isMissing, () => Effect.succeed([])),
      Effect.mapError(fileError("list", directory))
    )
  }
}
