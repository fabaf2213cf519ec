/**
 * Encrypting a stored call by writing it again, which works on every store and for every layout: to an encrypted copy,
 * and from that back to its own id. The copy is deleted last, so a run that is killed at any point loses nothing, and
 * the next goes on.
 */
import { Effect, Option, Result, type Schema, Stream } from "effect"
import { LogFormat, type SessionEvent } from "effect-duplex/protocol"
import { isAudible } from "#history/audible"
import { copyIdOf, ifThere, isThere } from "./copies.ts"
import { storeError } from "./keys.ts"
import type { Store, Vault } from "./vault.ts"

/** What a copy's metadata keeps of its call: that metadata, and what tells the call's last record from a sweep's. */
type Original = { readonly metadata: Schema.JsonObject | null; readonly end: string }

const batchSize = 64

const isMissing = (event: SessionEvent) => "chunk" in event && event.chunk.lost === "missing"

/** Such audio may only be somewhere else, and a copy would lose it for good. */
const notInBucket = () =>
  storeError(
    "Unavailable",
    "Its audio is not in the bucket. Check the bucket's URL, or strip the call if its audio is gone for good"
  )

/** What it gives must be run with the lock held. */
export const makeRewrite = (inner: Store, outer: Store, vault: Vault) => {
  const remove = (id: string) => ifThere(inner.remove(id))

  const endOf = (id: string) =>
    Effect.map(Stream.runLast(inner.read(id, { pcm: false })), (last) =>
      Option.match(last, { onNone: () => "", onSome: ({ recordedAtMs, sequence }) => `${sequence} ${recordedAtMs}` })
    )

  /** The records whose audio the store knows to be gone, without asking a bucket. */
  const knownMissing = (id: string) =>
    Effect.map(
      Stream.runCollect(Stream.filter(inner.read(id, { pcm: false }), isMissing)),
      (events) => new Set(events.map(({ sequence }) => sequence))
    )

  const copyNotes = Effect.fnUntraced(function* (from: string, to: string) {
    const [notes, present] = [yield* outer.notes.read(from), yield* outer.notes.read(to)]
    for (const note of notes) {
      const version = present.find(({ name }) => name === note.name)?.version ?? 0
      yield* outer.notes.write(to, { ...note, version: version + 1 })
    }
  })

  /** The notes come before the last record, or a hook would take the call for one that it has not seen. */
  const copy = Effect.fnUntraced(function* (from: string, to: string, metadata: Schema.JsonObject | null) {
    const [writer, gone] = [yield* outer.create(to), yield* Effect.cached(knownMissing(from))]
    const moved = (event: SessionEvent) => {
      // Format 1 left it to a reader to judge the samples.
      const marked = "chunk" in event ? { ...event, chunk: { ...event.chunk, audible: isAudible(event.chunk) } } : event
      const record = { ...LogFormat.encode(marked), sessionId: to, id: `${to}:${event.sequence}` }
      return record.type === "session.started" ? { ...record, metadata: metadata ?? undefined } : record
    }
    let last: ReadonlyArray<LogFormat.StoredEvent> = []
    yield* Stream.runForEach(
      Stream.grouped(outer.read(from), batchSize),
      Effect.fnUntraced(function* (events) {
        for (const { sequence } of events.filter(isMissing)) {
          if (!(yield* gone).has(sequence)) return yield* notInBucket()
        }
        const all = [...last, ...events.map(moved)]
        last = all.slice(-1)
        if (all.length > 1) yield* writer.append(all.slice(0, -1))
      })
    )
    for (const note of yield* outer.notes.read(from)) yield* outer.notes.write(to, { ...note, version: 1 })
    yield* Effect.andThen(writer.append(last), writer.flush)
  }, Effect.scoped)

  /** A deletion can fail after the call is gone, as when a bucket refuses. The call must then still be put back. */
  const copyBack = Effect.fnUntraced(function* (copyId: string, id: string, original: Original) {
    if ((yield* Effect.orElseSucceed(endOf(id), () => "")) === original.end) yield* copyNotes(id, copyId)
    const removal = yield* Effect.result(remove(id))
    if (Result.isFailure(removal) && (yield* isThere(vault, id))) return yield* removal.failure
    yield* copy(copyId, id, original.metadata)
    const cleanup = Result.all([removal, yield* Effect.result(remove(copyId))])
    if (Result.isSuccess(cleanup)) return
    const { message, reason } = cleanup.failure
    return yield* storeError(reason._tag, `It is encrypted, but its earlier form is not all gone. ${message}`)
  })

  /** A copy that is whole is the truth. One that is not was being made, so its call is still there. */
  const finish = Effect.fnUntraced(function* (copyId: string) {
    const { replayOf: id, original } = ((yield* vault.open(copyId))?.metadata ?? {}) as {
      replayOf?: string
      original?: Original
    }
    const isWhole = id !== undefined && original?.end === (yield* endOf(copyId))
    yield* isWhole ? copyBack(copyId, id, original) : remove(copyId)
    return isWhole
  })

  /** The copy counts as a replay of its call, so no hook runs on it, and an erase takes it too. */
  const encrypt = Effect.fnUntraced(function* (id: string, metadata: Schema.JsonObject | undefined) {
    const copyId = copyIdOf(yield* vault.needStoreKey, id)
    const original: Original = { metadata: metadata ?? null, end: yield* endOf(id) }
    yield* Effect.tapError(copy(id, copyId, { ...(metadata as object), replayOf: id, original }), ({ reason }) =>
      reason._tag === "AlreadyExists" ? Effect.void : Effect.ignore(remove(copyId))
    )
    return yield* finish(copyId)
  })

  return { encrypt, finish }
}
