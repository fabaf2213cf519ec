/**
 * Deleting or stripping a call that is being written again. Its copy would bring it back, so that is refused while a run
 * is at work, and a copy that a killed run has left is dealt with too.
 */
import { Effect, Result } from "effect"
import { copiedCallOf, copyIdOf, ifThere, isThere, mayBeCopy, takeLock } from "./copies.ts"
import { makeRewrite } from "./rewrite.ts"
import type { Store, Vault } from "./vault.ts"

export const deleteWithCopy = Effect.fnUntraced(function* (
  { inner, outer, vault }: { readonly inner: Store; readonly outer: Store; readonly vault: Vault },
  action: "remove" | "strip",
  id: string
) {
  const storeKey = yield* vault.findStoreKey
  if (storeKey === undefined) return yield* inner[action](id)
  const lock = takeLock(inner, vault, `The call ${id} is being encrypted, so try again when that has finished`)

  const opened = mayBeCopy(id) ? yield* Effect.orElseSucceed(vault.open(id), () => undefined) : undefined
  const copied = copiedCallOf({ sessionId: id, metadata: opened?.metadata })
  if (copied !== undefined && copyIdOf(storeKey, copied) === id) return yield* Effect.andThen(lock, inner[action](id))

  const copyId = copyIdOf(storeKey, id)
  if (!(yield* isThere(vault, copyId))) {
    const result = yield* Effect.result(inner[action](id))
    // A run may have begun on it meanwhile.
    if (!(yield* isThere(vault, copyId))) return Result.isFailure(result) ? yield* result.failure : undefined
  }
  // A sweep deletes an empty log. This one was to be filled from the copy, which is all that is left of the call.
  const isEmpty = Effect.match(vault.firstOf(id), { onSuccess: (first) => first === undefined, onFailure: () => false })
  yield* lock
  if (action === "remove" && (yield* isEmpty)) return yield* inner.remove(id)
  if (action === "strip") {
    yield* Effect.andThen(ifThere(makeRewrite(inner, outer, vault).finish(copyId)), inner.strip(id))
  } else yield* Effect.andThen(ifThere(inner.remove(copyId)), ifThere(inner.remove(id)))
}, Effect.scoped)
