/**
 * The index on disk: the folder `.index`, with the entries spread over 64 files so that a change rewrites little.
 *
 * No lock guards them. What was deleted stays out because of the order of two things. A save makes its empty draft,
 * and only then checks which entries are current. A delete changes the session's files, then deletes the drafts, and
 * then saves. So a save that checked too early has either lost its draft, or is replaced.
 */
import { Bytes, Effect, Option } from "effect"
import { LogFormat } from "effect-duplex/protocol"
import * as Base64 from "effect/encoding/Base64"
import { type Entry, idOf, isCurrent } from "./entries.ts"
import { deleteFile, fileError, type Folder, isMissing } from "../folder.ts"
import { newline } from "../reader.ts"
import type { Stamper } from "../stamps.ts"

/** Raise it when an entry, or the facts of a log, change. A file of another version is rebuilt. */
const indexVersion = 3

const shardCount = 64

export const shardOf = (sessionId: string): number => {
  let hash = 0
  for (let at = 0; at < sessionId.length; at++) hash = Math.imul(hash ^ sessionId.charCodeAt(at), 0x9e3779b1)
  return (hash >>> 16) % shardCount
}

export type IndexFiles = ReturnType<typeof makeIndexFiles>

/** A file's first line. With the digest, what is loaded is what a store saved, and needs no other check. */
const headingOf = (body: Uint8Array) =>
  Effect.map(
    Effect.promise(() => crypto.subtle.digest("SHA-256", body as Uint8Array<ArrayBuffer>)),
    (digest) => `effect-duplex index ${indexVersion}.${LogFormat.version} ${Base64.encode(new Uint8Array(digest))}\n`
  )

export const makeIndexFiles = ({ directory, fs, pathOf }: Folder, stamps: Stamper) => {
  const folder = `${directory}/.index`
  const pathAt = (shard: number) => `${folder}/${shard}`
  const [encoder, decoder] = [new TextEncoder(), new TextDecoder()]

  /** Nothing if the file is missing, damaged or of another version. */
  const load = Effect.fnUntraced(function* (shard: number) {
    const bytes = yield* Effect.orElseSucceed(fs.readFile(pathAt(shard)), () => new Uint8Array())
    const body = bytes.subarray(bytes.indexOf(newline) + 1)
    if (decoder.decode(bytes.subarray(0, -body.length)) !== (yield* headingOf(body))) return undefined
    return JSON.parse(decoder.decode(body)) as ReadonlyArray<Entry>
  })

  /** Gives the index to the logs' owner, who could not otherwise delete from an index that root has written. */
  const handOver = Effect.fnUntraced(function* (sessionId: string, draft: string) {
    const { gid, uid } = yield* fs.stat(pathOf(sessionId, "log"))
    if (Option.isNone(uid) || Option.isNone(gid)) return
    for (const path of [folder, draft]) yield* fs.chown(path, uid.value, gid.value)
  })

  const currentOf = Effect.fnUntraced(function* (entries: ReadonlyArray<Entry>) {
    const logs = yield* stamps(entries.map((entry) => pathOf(idOf(entry), "log")))
    const notes = yield* stamps(entries.map((entry) => pathOf(idOf(entry), "notes")))
    return entries.filter((entry, at) => isCurrent(entry, { log: logs[at], notes: notes[at] }))
  })

  const discard = (shard: number) =>
    Effect.mapError(fs.remove(pathAt(shard), { force: true, recursive: true }), fileError("delete", pathAt(shard)))

  /** Replaces a file with the entries that are current, and says which those were. `NotFound` means a lost draft. */
  const save = Effect.fnUntraced(function* (shard: number, entries: ReadonlyArray<Entry>) {
    const draft = `${pathAt(shard)}.${crypto.randomUUID()}.tmp`
    yield* Effect.ignore(fs.makeDirectory(folder, { mode: 0o700 }))
    yield* Effect.addFinalizer(() => Effect.ignore(deleteFile(fs, draft)))
    yield* Effect.uninterruptible(fs.writeFileString(draft, "", { flag: "wx", mode: 0o600 }))
    const current = yield* currentOf(entries)
    if (current[0] === undefined) return yield* Effect.as(discard(shard), current)
    const body = encoder.encode(JSON.stringify(current))
    const bytes = Bytes.concat([encoder.encode(yield* headingOf(body)), body])
    // "r+" does not make the draft again if it was deleted.
    yield* fs.writeFile(draft, bytes, { flag: "r+" })
    yield* Effect.ignore(handOver(idOf(current[0]), draft))
    yield* fs.rename(draft, pathAt(shard))
    return current
  }, Effect.scoped)

  /** Deletes the drafts, which costs a save no more than another try. It gives the names that the folder held. */
  const deleteDrafts = Effect.gen(function* () {
    const names = yield* fs.readDirectory(folder).pipe(
      // A file has taken the folder's name.
      Effect.catchReason("PlatformError", "BadResource", () => Effect.as(Effect.ignore(fs.remove(folder)), [])),
      Effect.catchIf(isMissing, () => Effect.succeed([])),
      Effect.mapError(fileError("list", folder))
    )
    for (const name of names) if (name.endsWith(".tmp")) yield* deleteFile(fs, `${folder}/${name}`)
    return names
  })

  /** Takes a session out of every file. Call it after its log was deleted or replaced. */
  const scrub = Effect.fnUntraced(function* (sessionId: string) {
    if ((yield* deleteDrafts).length === 0) return
    const shard = shardOf(sessionId)
    const entries = yield* load(shard)
    if (entries === undefined) return yield* discard(shard)
    const others = entries.filter((entry) => idOf(entry) !== sessionId)
    if (others.length < entries.length) yield* Effect.catch(save(shard, others), () => discard(shard))
  })

  const paths = Array.from({ length: shardCount }, (_, shard) => pathAt(shard))
  return { paths, load, save, discard, deleteDrafts, scrub }
}
