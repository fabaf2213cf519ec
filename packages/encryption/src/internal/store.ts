/**
 * Any store, with encryption. With no key it only refuses what is encrypted, so that nothing is then written in the clear.
 */
import { Effect, Result, Stream } from "effect"
import { LogFormat, type SessionEvent, type StoreError } from "effect-duplex/protocol"
import type { LogWriter } from "#harness"
import { deleteWithCopy } from "./deletion.ts"
import { headerOf, type Unlocked } from "./header.ts"
import { openKeyring, storeError } from "./keys.ts"
import { attempt, isSealedText, openNote, openRecord, openText, sealNote, sealText } from "./records.ts"
import { makeRenewals } from "./renewal.ts"
import { makeQuery, openSummary } from "./search.ts"
import { makeUnlock, makeVault, type Sealer, sealerOf, type Started, type Store, type Vault } from "./vault.ts"

type Events<R = never> = Stream.Stream<SessionEvent, StoreError, R>

/** What comes before an altered record is still given. */
const openAll = (events: ReadonlyArray<SessionEvent>, call: Unlocked | undefined): Events => {
  if (call === undefined) return Stream.fromArray(events)
  const opened: Array<SessionEvent> = []
  for (const event of events) {
    const result = openRecord(event, call)
    if (Result.isFailure(result)) return Stream.concat(Stream.fromArray(opened), Stream.fail(result.failure))
    opened.push(result.success)
  }
  return Stream.fromArray(opened)
}

/** `unlock` is asked once, with the first records that are read. */
const opening = <R>(
  events: Events<R>,
  unlock: (first: SessionEvent) => Effect.Effect<Unlocked | undefined, StoreError>
): Events<R> =>
  Stream.suspend(() => {
    let known: { readonly call: Unlocked | undefined } | undefined
    return Stream.flatMap(Stream.chunks(events), (some) =>
      known
        ? openAll(some, known.call)
        : Stream.unwrap(Effect.map(unlock(some[0]), (call) => openAll(some, (known = { call }).call)))
    )
  })

const startOf = (first: SessionEvent) => (first.type === "session.started" ? first : { sessionId: first.sessionId })

/** A whole log from outside any store, decrypted if it has to be. */
export const decrypted = <R>(events: Events<R>): Events<R> =>
  opening(events, (first) => Effect.flatMap(openKeyring, (keyring) => makeUnlock(keyring)(startOf(first))))

/** Without a `sealer`, the log is new, and gets its key with its first record. */
const sealing = (vault: Vault, writer: LogWriter, known?: Sealer): LogWriter => {
  let sealer = known
  const sealed = (
    records: ReadonlyArray<LogFormat.StoredEvent>,
    write: LogWriter["append"]
  ): Effect.Effect<void, StoreError> => {
    if (sealer !== undefined || records.length === 0) return write(records.map(sealer ?? ((record) => record)))
    const [first] = records
    if (first?.type !== "session.started") {
      return Effect.fail(storeError("OutOfOrder", "An encrypted log must begin with session.started"))
    }
    return Effect.flatMap(vault.sealerFor(first, 1), (made) => write(records.map((sealer = made))))
  }
  const { amend } = writer
  return {
    ...writer,
    append: (batch) => sealed(batch, writer.append),
    amend: amend && ((records) => sealed(records, amend))
  }
}

const continuing = Effect.fnUntraced(function* (vault: Vault, sessionId: string, writer: LogWriter, isSweep: boolean) {
  const first = yield* vault.firstOf(sessionId)
  const [header, call] = [first && headerOf(first), yield* vault.unlock(first ?? { sessionId })]
  if (header && call) return sealing(vault, writer, sealerOf(call, header.key, yield* vault.needStoreKey))
  // A sweep adds no words.
  if (vault.keyring === undefined || isSweep) return writer
  if (first === undefined) return sealing(vault, writer)
  if (writer.amend === undefined) {
    return yield* storeError(
      "Unavailable",
      `The call ${sessionId} began before encryption, and this store cannot amend it`
    )
  }
  const started = LogFormat.encode(first) as Started
  const sealer = yield* vault.sealerFor(started, writer.lastSequence + 1)
  yield* writer.amend([sealer(started)])
  return sealing(vault, writer, sealer)
})

export const encrypting = Effect.fnUntraced(function* (inner: Store): Effect.fn.Return<Store> {
  if (inner.encryption !== undefined) return inner
  const vault = makeVault(inner, yield* openKeyring)
  const unlock = Effect.asVoid(vault.findStoreKey)
  const guarded = <A, R>(effect: Effect.Effect<A, StoreError, R>) => Effect.andThen(unlock, effect)
  const guardedStream = <A>(stream: Stream.Stream<A, StoreError>) => Stream.unwrap(Effect.as(unlock, stream))
  const summaries = (all: Store["list"]) =>
    guardedStream(Stream.mapArrayEffect(all, (some) => Effect.forEach(some, openSummary(vault), { concurrency: 8 })))

  // Without a key, a read from the middle does not pay for a look at the first record.
  const read: Store["read"] = (id, options) =>
    vault.keyring === undefined && (options?.afterSequence ?? 0) > 0
      ? guardedStream(inner.read(id, options))
      : opening(inner.read(id, options), (first) =>
          first.sequence === 1 ? vault.unlock(startOf(first)) : vault.open(id)
        )

  /** A call that is damaged or gone has no key to ask for. */
  const keyOf = (id: string) =>
    Effect.catchIf(
      vault.open(id),
      ({ reason }) => !reason._tag.endsWith("Key") && reason._tag !== "Unavailable",
      () => Effect.undefined
    )

  /** Nothing is deleted by someone who could not read it. */
  const deleting =
    (action: "remove" | "strip"): Store["remove"] =>
    (id) =>
      guarded(Effect.andThen(keyOf(id), deleteWithCopy({ inner, outer, vault }, action, id)))

  const readNotes = Effect.fnUntraced(function* (id: string) {
    const notes = yield* inner.notes.read(id)
    if (!notes.some(({ error, value }) => isSealedText(value) || isSealedText(error))) return notes
    const call = yield* vault.open(id)
    return call === undefined ? notes : yield* attempt(() => notes.map((note) => openNote(note, call.key)))
  })

  const outer: Store = {
    ...inner,
    create: (id) =>
      vault.keyring === undefined
        ? guarded(inner.create(id))
        : Effect.andThen(
            vault.needStoreKey,
            Effect.map(inner.create(id), (writer) => sealing(vault, writer))
          ),
    takeOver: (id, options) =>
      guarded(
        Effect.andThen(
          keyOf(id),
          Effect.flatMap(inner.takeOver(id, options), (writer) =>
            continuing(vault, id, writer, options?.unlessAlive === true)
          )
        )
      ),
    read,
    list: summaries(inner.list),
    unended: summaries(inner.unended),
    query: makeQuery(inner, vault, { read, readNotes }),
    remove: deleting("remove"),
    strip: deleting("strip"),
    amend: Effect.fnUntraced(function* (id, records) {
      const first = yield* vault.firstOf(id)
      const [header, call] = [first && headerOf(first), yield* vault.unlock(first ?? { sessionId: id })]
      yield* inner.amend(
        id,
        header && call ? records.map(sealerOf(call, header.key, yield* vault.needStoreKey)) : records
      )
    }),
    notes: {
      ...inner.notes,
      read: readNotes,
      write: (id, note) =>
        guarded(Effect.flatMap(keyOf(id), (call) => inner.notes.write(id, call ? sealNote(note, call.key) : note)))
    },
    exists: Effect.andThen(inner.exists, unlock),
    check: Effect.andThen(inner.check, unlock),
    encryption: {
      unlock,
      seal: (id, text) =>
        vault.keyring === undefined
          ? Effect.succeed(text)
          : Effect.map(vault.open(id), (call) => (call ? sealText(text, call.key, "text") : text)),
      unseal: (id, text) =>
        isSealedText(text)
          ? Effect.flatMap(vault.open(id), (call) =>
              call ? attempt(() => openText(text, call.key, "text")) : Effect.succeed(text)
            )
          : Effect.succeed(text),
      renewals: Stream.suspend(() => makeRenewals(inner, outer, vault))
    }
  }
  // While the store is known to answer. A failure comes again when it is used.
  yield* Effect.ignore(unlock)
  return outer
})
