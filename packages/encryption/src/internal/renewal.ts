/**
 * Bringing stored calls under the current key. One that is encrypted has its data key wrapped again, and nothing else changes.
 *
 * Any other is written again, which works on every store and for every layout: to an encrypted copy, and from that back
 * to its own id. The copy is deleted last, so a run that is killed at any point loses nothing, and the next goes on.
 */
import { Effect, Option, type Schema, Stream } from "effect"
import { LogFormat, type SessionEvent } from "effect-duplex/protocol"
import type { SessionSummary, StoreEncryption } from "#harness"
import { isAudible } from "#history/audible"
import { headerOf, idOf } from "./header.ts"
import { storeError } from "./keys.ts"
import { openRecord } from "./records.ts"
import type { Started, Store, Vault } from "./vault.ts"

const copyPrefix = "encrypting-"

/** An empty log, whose writer is the one run that may go on. Two could delete a call and its copy between them. */
const lockId = `${copyPrefix}lock`

/** What a copy's metadata keeps of its call: that metadata, and what tells the call's last record from a sweep's. */
type Original = { readonly metadata: Schema.JsonObject | null; readonly end: string }

const batchSize = 64

export const makeRenewals = (inner: Store, outer: Store, vault: Vault): StoreEncryption["renewals"] => {
  const remove = (id: string) => Effect.catchReason(inner.remove(id), "StoreError", "NotFound", () => Effect.void)

  const endOf = (id: string) =>
    Effect.map(Stream.runLast(inner.read(id, { pcm: false })), (last) =>
      Option.match(last, { onNone: () => "", onSome: ({ recordedAtMs, sequence }) => `${sequence} ${recordedAtMs}` })
    )

  /** The notes come before the last record, or a hook would take the call for one that it has not seen. */
  const copy = Effect.fnUntraced(function* (from: string, to: string, metadata: Schema.JsonObject | null) {
    const [notes, writer] = [yield* outer.notes.read(from), yield* outer.create(to)]
    const moved = (event: SessionEvent) => {
      // Format 1 left it to a reader to judge the samples.
      const marked = "chunk" in event ? { ...event, chunk: { ...event.chunk, audible: isAudible(event.chunk) } } : event
      const record = { ...LogFormat.encode(marked), sessionId: to, id: `${to}:${event.sequence}` }
      return record.type === "session.started" ? { ...record, metadata: metadata ?? undefined } : record
    }
    let last: ReadonlyArray<LogFormat.StoredEvent> = []
    yield* Stream.runForEach(Stream.grouped(Stream.map(outer.read(from), moved), batchSize), (records) => {
      const all = [...last, ...records]
      last = all.slice(-1)
      return all.length > 1 ? writer.append(all.slice(0, -1)) : Effect.void
    })
    for (const note of notes) yield* outer.notes.write(to, { ...note, version: 1 })
    yield* Effect.andThen(writer.append(last), writer.flush)
  }, Effect.scoped)

  /** A copy that is whole is the truth. One that is not was being made, so its call is still there. */
  const finish = Effect.fnUntraced(function* (copyId: string) {
    const { replayOf: id, original } = ((yield* vault.open(copyId))?.metadata ?? {}) as {
      replayOf?: string
      original?: Original
    }
    const isWhole = id !== undefined && original?.end === (yield* endOf(copyId))
    if (isWhole) yield* Effect.andThen(remove(id), copy(copyId, id, original.metadata))
    return yield* Effect.as(remove(copyId), isWhole)
  })

  /** The copy counts as a replay of its call, so no hook runs on it, and an erase takes it too. */
  const encrypt = Effect.fnUntraced(function* (id: string, metadata: Schema.JsonObject | undefined) {
    const copyId = copyPrefix + (yield* vault.needStoreKey).digest(id)
    const original: Original = { metadata: metadata ?? null, end: yield* endOf(id) }
    yield* Effect.tapError(copy(id, copyId, { ...(metadata as object), replayOf: id, original }), ({ reason }) =>
      reason._tag === "AlreadyExists" ? Effect.void : Effect.ignore(remove(copyId))
    )
    return yield* finish(copyId)
  })

  const renew = Effect.fnUntraced(function* ({ endReason, sessionId }: SessionSummary) {
    const [keys, storeKey] = [yield* vault.needKeys, yield* vault.needStoreKey]
    const first = yield* vault.firstOf(sessionId)
    if (first === undefined) return false
    const [header, call] = [headerOf(first), yield* vault.unlock(first)]
    if (header && call?.from === 1 && keys.isCurrent(header.key) && header.by === idOf(storeKey)) return false
    if (endReason === undefined) return yield* storeError("NotEnded", "It has not ended, so run this again when it has")
    if (header === undefined || call?.from !== 1) return yield* encrypt(sessionId, (call ?? first).metadata)
    const started = LogFormat.encode(yield* Effect.fromResult(openRecord(first, call))) as Started
    const seal = yield* vault.sealerFor(started, 1, yield* keys.unwrap(header.key))
    return yield* Effect.as(inner.amend(sessionId, [seal(started)]), true)
  })

  const each = (isCopy: boolean, act: typeof renew) =>
    Stream.fromArrayEffect(Stream.runCollect(inner.list)).pipe(
      Stream.filter(({ sessionId }) => sessionId !== lockId && sessionId.startsWith(copyPrefix) === isCopy),
      Stream.map((summary) => [summary.sessionId, act(summary)] as const)
    )

  return Stream.unwrap(
    Effect.gen(function* () {
      yield* vault.needStoreKey
      // It is refused if another run has taken the lock by then.
      yield* Effect.addFinalizer(() => Effect.ignore(remove(lockId)))
      yield* inner.create(lockId).pipe(
        Effect.catchReason("StoreError", "AlreadyExists", () => inner.takeOver(lockId, { unlessAlive: true })),
        Effect.catchReason("StoreError", "WriterAlive", () =>
          storeError("WriterAlive", "Another run is encrypting this store, or was killed less than 30 seconds ago")
        )
      )
      yield* vault.renewStoreKey
      return Stream.concat(
        each(true, ({ sessionId }) => finish(sessionId)),
        each(false, renew)
      )
    })
  )
}
