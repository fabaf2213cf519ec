/**
 * A `<sessionId>.jsonl` for each session, with a record on each line, and its audio in two tracks beside it.
 */
import { Effect, Exit, FileSystem, Layer, Scope, Stream } from "effect"
import { EventStore } from "#harness"
import type { SessionEvent, StoreError } from "effect-duplex/protocol"
import { decrypted, encrypting } from "#encryption/store"
import { looksLikeAddress } from "./internal/address.ts"
import * as Contract from "./internal/contract.ts"
import { makeCheck } from "./internal/jsonl/check.ts"
import { deleteFile, fileError, isMissing, isOutOfRoom, makeFolder } from "./internal/jsonl/folder.ts"
import { makeHookStart } from "./internal/jsonl/hooks.ts"
import { makeIndex } from "./internal/jsonl/search/index.ts"
import { makeIndexFiles } from "./internal/jsonl/search/files.ts"
import { makeLocks, Processes } from "./internal/jsonl/lock.ts"
import { makeMarks } from "./internal/jsonl/marks.ts"
import { makeNotes } from "./internal/jsonl/notes.ts"
import { readLog } from "./internal/jsonl/reader.ts"
import { makeRetention } from "./internal/jsonl/retention.ts"
import { readAfter } from "./internal/jsonl/seek.ts"
import { FileStamps } from "./internal/jsonl/stamps.ts"
import { makeTakeovers } from "./internal/jsonl/takeover.ts"
import { checkRoom, DiskOf } from "./internal/jsonl/room.ts"
import { sides, withTracks } from "./internal/jsonl/tracks.ts"
import { makeUnended } from "./internal/jsonl/unended.ts"
import { makeWriters } from "./internal/jsonl/writer.ts"

export interface Options {
  /** Made when the first session is created, if it does not exist. */
  readonly directory: string
}

/** Runs `acquire` in the scope, but releases what it got at once if it fails. */
const allOrNothing = <A, E>(acquire: Effect.Effect<A, E, Scope.Scope>) =>
  Effect.flatMap(Effect.flatMap(Effect.scope, Scope.fork), (scope) =>
    Effect.onError(Scope.provide(acquire, scope), (cause) => Scope.close(scope, Exit.failCause(cause)))
  )

/** A store that refuses everything, and does not quote its `directory`. */
const refusing = () => {
  const message =
    "A JSONL store takes the path of a folder, and was given none, or a database's address: use SqlStore for that"
  const refusal = Effect.fail(Contract.storeError("Unavailable", message))
  const [refuse, stream] = [() => refusal, Stream.fromEffect(refusal)]
  const notes = { read: refuse, write: refuse }
  return EventStore.make({
    create: refuse,
    takeOver: refuse,
    read: () => stream,
    list: stream,
    notes,
    check: refusal,
    remove: refuse,
    strip: refuse
  })
}

const make = Effect.fnUntraced(function* ({ directory }: Options) {
  if (!directory || looksLikeAddress(directory)) return refusing()
  const fs = yield* FileSystem.FileSystem
  const folder = makeFolder(fs, directory)
  const stamper = (yield* FileStamps)(fs)
  const takeLock = makeLocks(fs, yield* Processes)
  const diskOf = yield* DiskOf
  const roomForAudio = yield* Effect.cachedWithTTL(checkRoom(diskOf, directory, "audio"), "1 second")
  const takeovers = makeTakeovers(folder)
  const notes = makeNotes(folder, takeLock)
  const indexFiles = makeIndexFiles(folder, stamper)
  const openWriter = makeWriters(folder, takeLock, roomForAudio, indexFiles)
  const index = makeIndex(folder, stamper, indexFiles)
  const retention = makeRetention(folder, takeLock, notes, indexFiles)

  const orNotFound = (sessionId: string) => (error: StoreError) =>
    isMissing(error) ? Contract.storeError("NotFound", `There is no session ${sessionId} in ${directory}`) : error

  const onLog =
    <Rest extends ReadonlyArray<unknown>, A, R>(act: (id: string, ...rest: Rest) => Effect.Effect<A, StoreError, R>) =>
    (sessionId: string, ...rest: Rest) =>
      Effect.andThen(Contract.checkId(sessionId), () => Effect.mapError(act(sessionId, ...rest), orNotFound(sessionId)))

  const create = Effect.fnUntraced(function* (sessionId: string) {
    const path = folder.pathOf(sessionId, "log")
    yield* folder.make
    const file = yield* Effect.mapError(fs.open(path, { flag: "ax+", mode: 0o600 }), (error) =>
      error.reason._tag === "AlreadyExists" ? Contract.alreadyExists(sessionId) : fileError("write", path)(error)
    )
    // Any notes or tracks are those of an earlier log of this id, which was deleted by hand.
    const clear = Effect.forEach(["notes", ...sides] as const, (kind) => deleteFile(fs, folder.pathOf(sessionId, kind)))
    const opener = () => Effect.as(clear, { file, epoch: 1 })
    const writer = yield* Effect.tapError(openWriter(sessionId, opener), (error) =>
      isOutOfRoom(error) ? Effect.ignore(deleteFile(fs, path)) : Effect.void
    )
    yield* folder.sync
    return writer
  }, allOrNothing)

  const takeOver = (sessionId: string) =>
    allOrNothing(Effect.flatMap(takeovers.prepare(sessionId), (opener) => openWriter(sessionId, opener)))

  const read: EventStore["Service"]["read"] = (sessionId, { afterSequence = 0, limit, pcm = true } = {}) =>
    Effect.map(Contract.checkId(sessionId), () => {
      const known = pcm || afterSequence > 0 || limit !== undefined ? [] : takeovers.takeRecords(sessionId)
      const path = folder.pathOf(sessionId, "log")
      const rest = readAfter(fs, path, afterSequence + known.length, pcm)
      return withTracks(fs, path, pcm)(Stream.concat(Stream.fromArray(known), rest))
    }).pipe(Stream.unwrap, Stream.mapError(orNotFound(sessionId)))

  return EventStore.make({
    isExclusive: true,
    create: onLog(create),
    takeOver: onLog(takeOver),
    read,
    list: Stream.fromArrayEffect(index.list),
    unended: Stream.fromArrayEffect(makeUnended(folder, stamper)),
    query: index.query,
    notes: { read: onLog(notes.read), write: onLog(notes.write), hookStart: makeHookStart(folder, notes) },
    exists: Effect.mapError(fs.access(directory), (error) =>
      isMissing(error)
        ? Contract.storeError("NotFound", `There is no store at ${directory}`)
        : fileError("list", directory)(error)
    ),
    check: makeCheck(folder, diskOf),
    remove: onLog(retention.remove),
    strip: onLog(retention.strip),
    amend: onLog(retention.amend),
    marks: makeMarks(folder, notes),
    remains:
      "Backups keep erased calls until they are replaced, and the file system does not overwrite the blocks that it frees"
  })
})

export const layer = (options: Options): Layer.Layer<EventStore, never, FileSystem.FileSystem> =>
  Layer.effect(EventStore, Effect.flatMap(make(options), encrypting))

/** Reads a log file, wherever it is and whatever it is called, with any tracks of the same name. With `pcm: false`, the samples are left out. */
export const readFile = (
  path: string,
  { pcm = true }: { readonly pcm?: boolean | undefined } = {}
): Stream.Stream<SessionEvent, StoreError, FileSystem.FileSystem> =>
  Stream.unwrap(
    Effect.map(Effect.service(FileSystem.FileSystem), (fs) =>
      decrypted(withTracks(fs, path, pcm)(readLog(fs, path, { pcm })))
    )
  )
