/**
 * The keys of one store and of its calls.
 */
import { Effect, Option, Stream } from "effect"
import type { LogFormat, StoreError } from "effect-duplex/protocol"
import { Recent } from "#common/recent"
import type { EventStore } from "#harness"
import { Key, newKeyBytes } from "./cipher.ts"
import { type Header, headerOf, isSealed, openHeader, sealedMetadata, type Unlocked } from "./header.ts"
import { type Keyring, missingKey, storeError } from "./keys.ts"
import { altered, sealRecord } from "./records.ts"

export type Store = EventStore["Service"]
export type Started = Extract<LogFormat.StoredEvent, { readonly type: "session.started" }>

/** The mark of a store that is encrypted. It holds the store's own key, wrapped. */
const markName = "encryption"

/** How many calls' keys are remembered, so that a key service is not asked for each page of a search. */
const maxRemembered = 10_000

const about = (what: string) => (error: StoreError) =>
  error.reason._tag === "InvalidKey"
    ? error
    : storeError(error.reason._tag, `${what} cannot be decrypted. ${error.message}`)

/** Gives what opens a call by its first record or its summary. That gives nothing for a call that is not encrypted. */
export const makeUnlock = (keyring: Keyring | undefined) => {
  const remembered = new Recent<string, Key>(maxRemembered)
  const keyOf = Effect.fnUntraced(function* (keys: Keyring, header: Header) {
    const key = remembered.get(header.key) ?? new Key(yield* keys.unwrap(header.key))
    remembered.set(header.key, key)
    return key
  })
  return Effect.fnUntraced(function* (
    call: Parameters<typeof isSealed>[0] & { readonly sessionId: string }
  ): Effect.fn.Return<Unlocked | undefined, StoreError> {
    if (!isSealed(call)) return undefined
    const what = `The call ${call.sessionId}`
    if (keyring === undefined) return yield* missingKey(what)
    const header = headerOf(call)
    const unlocked = header && openHeader(header, yield* Effect.mapError(keyOf(keyring, header), about(what)))
    return unlocked ?? (yield* altered(`${what}'s first record`))
  })
}

export const makeVault = (inner: Store, keyring: Keyring | undefined) => {
  const unlock = makeUnlock(keyring)
  let storeKey: Key | undefined
  let isKnownPlain = false

  /** The store's key, if it has one yet. It fails if that cannot be had, so nothing else is tried. */
  const findStoreKey: Effect.Effect<Key | undefined, StoreError> = Effect.suspend(() =>
    storeKey !== undefined || isKnownPlain ? Effect.succeed(storeKey) : lookForStoreKey
  )
  const lookForStoreKey = Effect.gen(function* () {
    yield* keyring?.check ?? Effect.void
    const wrapped = yield* inner.marks?.read(markName) ?? Effect.undefined
    isKnownPlain = wrapped === undefined && keyring === undefined
    if (wrapped === undefined) return undefined
    if (keyring === undefined) return yield* missingKey("This store")
    return (storeKey = new Key(yield* Effect.mapError(keyring.unwrap(wrapped.trim()), about("This store"))))
  })

  const needKeys =
    keyring === undefined
      ? Effect.fail(storeError("MissingKey", "Encrypting needs a key: set DUPLEX_ENCRYPTION_KEY"))
      : Effect.succeed(keyring)

  const needStoreKey: Effect.Effect<Key, StoreError> = Effect.gen(function* () {
    const [found, keys] = [yield* findStoreKey, yield* needKeys]
    if (found !== undefined) return found
    if (inner.marks === undefined) {
      return yield* storeError("Unavailable", "This store keeps no marks, so it cannot be encrypted")
    }
    yield* inner.marks.write(markName, yield* keys.wrap(newKeyBytes(), {}), { unlessThere: true })
    return (yield* findStoreKey) ?? (yield* storeError("Unavailable", "The store did not keep its mark"))
  })

  /** A log's first record as the store has it. */
  const firstOf = (sessionId: string) =>
    Effect.map(Stream.runHead(inner.read(sessionId, { pcm: false, limit: 1 })), (first) =>
      Option.getOrUndefined(Option.filter(first, (event) => event.type === "session.started"))
    )

  /** What encrypts the records of a call that begins so. `bytes` are those of a key that it has already. */
  const sealerFor = Effect.fnUntraced(function* (started: Started, from: number, bytes = newKeyBytes()) {
    const [keys, own] = [yield* needKeys, yield* needStoreKey]
    const wrapped = yield* keys.wrap(bytes, { sessionId: started.sessionId, metadata: started.metadata })
    return sealerOf({ from, key: new Key(bytes) }, wrapped, own)
  })

  const renewStoreKey = Effect.gen(function* () {
    const [keys] = [yield* needKeys, yield* needStoreKey]
    const wrapped = (yield* inner.marks?.read(markName) ?? Effect.undefined)?.trim() ?? ""
    if (!keys.isCurrent(wrapped)) {
      yield* inner.marks?.write(markName, yield* keys.wrap(yield* keys.unwrap(wrapped), {})) ?? Effect.void
    }
  })

  return {
    keyring,
    unlock,
    firstOf,
    sealerFor,
    findStoreKey,
    needKeys,
    needStoreKey,
    renewStoreKey,
    /** Opens a call by its id. */
    open: (sessionId: string) => Effect.flatMap(firstOf(sessionId), (first) => unlock(first ?? { sessionId }))
  }
}

export type Vault = ReturnType<typeof makeVault>

export type Sealer = (record: LogFormat.StoredEvent) => LogFormat.StoredEvent

export const sealerOf =
  (call: Pick<Unlocked, "from" | "key">, wrapped: string, storeKey: Key): Sealer =>
  (record) =>
    record.type === "session.started"
      ? { ...(sealRecord(record, call.key) as Started), metadata: sealedMetadata(record, call, wrapped, storeKey) }
      : sealRecord(record, call.key)
