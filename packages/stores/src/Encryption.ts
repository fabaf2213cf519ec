/**
 * Encryption at rest. The built-in stores encrypt once `DUPLEX_ENCRYPTION_KEY` is set, or `layerKeys` is provided to them.
 */
import { Effect, Layer, type Redacted, Stream } from "effect"
import type { StoreError } from "effect-duplex/protocol"
import { withPrivateSpans } from "#common/spans"
import { reveal } from "#common/text"
import { Keys, type KeyService, type KeyUse, localKeys } from "#encryption/keys"
import { encrypting } from "#encryption/store"
import { EventStore } from "#harness"
import { storeError, warn } from "./internal/contract.ts"
import type { Outcomes } from "./internal/retention/onEach.ts"

export type { KeyService, KeyUse }

/** Provide this to a store's layer, or to `Fleet.layer`, to use a key service in place of the environment's key. */
export const layerKeys = (service: KeyService): Layer.Layer<never> => Layer.succeed(Keys, service)

/** A key service over keys of 32 bytes in base64. It wraps with the first, and unwraps with any. */
export const keys = (
  current: string | Redacted.Redacted,
  ...old: ReadonlyArray<string | Redacted.Redacted>
): KeyService => localKeys(["The key", "the old keys"], reveal(current), old.map(reveal))

/** Wraps a store of your own, which needs `marks`. Put it under any `Redaction.layer`. */
export const layer: Layer.Layer<EventStore, never, EventStore> = Layer.effect(EventStore, EventStore.use(encrypting))

/**
 * Encrypts the calls that were stored without a key, and wraps the data keys of the others with the current one. It is
 * safe to run again, and beside a server. A call that has not ended is among the failures.
 */
export const encryptAll: Effect.Effect<Outcomes, StoreError, EventStore> = Effect.gen(function* () {
  const { encryption, exists, purge } = yield* EventStore
  yield* exists
  if (encryption === undefined) return yield* storeError("Unavailable", "This store is not wrapped in Encryption.layer")
  const sessionIds: Array<string> = []
  const failures: Array<Outcomes["failures"][number]> = []
  yield* Stream.runForEach(encryption.renewals, ([sessionId, renew]) =>
    Effect.match(renew, {
      onSuccess: (isChanged) => isChanged && sessionIds.push(sessionId),
      onFailure: ({ message }) => failures.push({ sessionId, message })
    })
  )
  // The failures already say that this must be run again, and an error would hide them.
  yield* Effect.catch(purge([]), (error) =>
    failures.length === 0 ? Effect.fail(error) : warn("The earlier form of some calls may still be in the store", error)
  )
  return { sessionIds, failures }
}).pipe(Effect.withSpan("Encryption.encryptAll"), withPrivateSpans)
