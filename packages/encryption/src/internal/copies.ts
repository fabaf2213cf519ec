/**
 * The encrypted copy through which a call is written again, and the lock that whoever works on one must hold.
 */
import { Effect, Predicate } from "effect"
import type { StoreError } from "effect-duplex/protocol"
import type { SessionSummary } from "#harness"
import type { Key } from "./cipher.ts"
import { storeError } from "./keys.ts"
import type { Store, Vault } from "./vault.ts"

const prefix = "encrypting-"

export const copyIdOf = (storeKey: Key, sessionId: string): string => prefix + storeKey.digest(sessionId)

export const mayBeCopy = (sessionId: string): boolean => sessionId.startsWith(prefix)

/** The call that this log says it is the copy of. Only `copyIdOf` can prove it. */
export const copiedCallOf = ({ metadata, sessionId }: SessionSummary): string | undefined =>
  mayBeCopy(sessionId) && Predicate.isObject(metadata?.original) && Predicate.isString(metadata.replayOf)
    ? metadata.replayOf
    : undefined

export const ifThere = <A>(effect: Effect.Effect<A, StoreError>): Effect.Effect<A | undefined, StoreError> =>
  Effect.catchReason(effect, "StoreError", "NotFound", () => Effect.undefined)

export const isThere = (vault: Vault, sessionId: string): Effect.Effect<boolean, StoreError> =>
  Effect.catch(Effect.as(vault.firstOf(sessionId), true), (error) =>
    error.reason._tag === "Unavailable" ? Effect.fail(error) : Effect.succeed(error.reason._tag !== "NotFound")
  )

/** The lock is an empty log, held by its writer for the scope. Two runs could delete a call and its copy between them. */
export const takeLock = Effect.fnUntraced(function* (inner: Store, vault: Vault, refusal: string) {
  let lockId = `${prefix}lock`
  // A call may have that id.
  while ((yield* ifThere(vault.firstOf(lockId))) !== undefined) lockId += "-"
  // It is refused if another run has taken the lock by then.
  yield* Effect.addFinalizer(() => Effect.ignore(inner.remove(lockId)))
  yield* inner.create(lockId).pipe(
    Effect.catchReason("StoreError", "AlreadyExists", () => inner.takeOver(lockId, { unlessAlive: true })),
    Effect.catchReason("StoreError", "WriterAlive", () => storeError("WriterAlive", refusal))
  )
})
