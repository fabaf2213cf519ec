/**
 * Bringing stored calls under the current key. One that is encrypted has its data key wrapped again, and nothing else changes.
 * Any other is written again.
 */
import { Effect, Stream } from "effect"
import { LogFormat } from "effect-duplex/protocol"
import type { SessionSummary, StoreEncryption } from "#harness"
import { copiedCallOf, copyIdOf, ifThere, mayBeCopy, takeLock } from "./copies.ts"
import { headerOf, idOf } from "./header.ts"
import { storeError } from "./keys.ts"
import { openRecord } from "./records.ts"
import { makeRewrite } from "./rewrite.ts"
import { openSummary } from "./search.ts"
import type { Started, Store, Vault } from "./vault.ts"

export const makeRenewals = (inner: Store, outer: Store, vault: Vault): StoreEncryption["renewals"] => {
  const { encrypt, finish } = makeRewrite(inner, outer, vault)

  const renew = Effect.fnUntraced(function* ({ endReason, sessionId }: SessionSummary) {
    const [keys, storeKey] = [yield* vault.needKeys, yield* vault.needStoreKey]
    const first = yield* ifThere(vault.firstOf(sessionId))
    if (first === undefined) return false
    const [header, call] = [headerOf(first), yield* vault.unlock(first)]
    if (header && call?.from === 1 && keys.isCurrent(header.key) && header.by === idOf(storeKey)) return false
    if (endReason === undefined) return yield* storeError("NotEnded", "It has not ended, so run this again when it has")
    if (header === undefined || call?.from !== 1) return yield* encrypt(sessionId, (call ?? first).metadata)
    const started = LogFormat.encode(yield* Effect.fromResult(openRecord(first, call))) as Started
    const seal = yield* vault.sealerFor(started, 1, yield* keys.unwrap(header.key))
    return yield* Effect.as(inner.amend(sessionId, [seal(started)]), true)
  })

  /** The copies that earlier runs have left. One with no record yet is known by its call, and one with no call by its record. */
  const findCopies = Effect.gen(function* () {
    const [storeKey, all] = [yield* vault.needStoreKey, yield* Stream.runCollect(inner.list)]
    const named = all.filter(({ sessionId }) => mayBeCopy(sessionId))
    if (named.length === 0) return []
    const copied = (yield* Effect.forEach(named, openSummary(vault))).flatMap((log) => copiedCallOf(log) ?? [])
    const ids = new Set([...all.map(({ sessionId }) => sessionId), ...copied].map((id) => copyIdOf(storeKey, id)))
    return named.map(({ sessionId }) => sessionId).filter((id) => ids.has(id))
  })

  return Stream.unwrap(
    Effect.gen(function* () {
      yield* vault.needStoreKey
      yield* takeLock(inner, vault, "Another run is encrypting this store, or was killed less than 30 seconds ago")
      yield* vault.renewStoreKey
      const copies = yield* findCopies
      return Stream.concat(
        Stream.map(Stream.fromArray(copies), (copyId) => [copyId, finish(copyId)] as const),
        Stream.fromArrayEffect(Stream.runCollect(inner.list)).pipe(
          Stream.filter(({ sessionId }) => !copies.includes(sessionId)),
          Stream.map((summary) => [summary.sessionId, renew(summary)] as const)
        )
      )
    })
  )
}
