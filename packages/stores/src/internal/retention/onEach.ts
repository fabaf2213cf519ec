import { Effect } from "effect"
import type { StoreError } from "effect-duplex/protocol"
import type { Pruned } from "../../Retention.ts"

/** Acts on each session in turn. One that fails does not stop the others. */
export const onEach = Effect.fnUntraced(function* (
  given: ReadonlyArray<string>,
  act: (sessionId: string) => Effect.Effect<void, StoreError>
): Effect.fn.Return<Pruned> {
  const sessionIds: Array<string> = []
  const failures: Array<Pruned["failures"][number]> = []
  for (const sessionId of given) {
    yield* Effect.match(act(sessionId), {
      onSuccess: () => sessionIds.push(sessionId),
      onFailure: ({ message }) => failures.push({ sessionId, message })
    })
  }
  return { sessionIds, failures }
})
