import { Effect } from "effect"

/** What came of acting on many sessions. */
export interface Outcomes {
  readonly sessionIds: ReadonlyArray<string>
  /** Those for which it failed, each with why. */
  readonly failures: ReadonlyArray<{ readonly sessionId: string; readonly message: string }>
}

/** Acts on each session, by default in turn. One that fails does not stop the others. */
export const onEach = Effect.fnUntraced(function* <R = never>(
  given: Iterable<string>,
  act: (sessionId: string) => Effect.Effect<unknown, { readonly message: string }, R>,
  concurrency = 1
): Effect.fn.Return<Outcomes, never, R> {
  const tryOn = (sessionId: string) =>
    Effect.mapBoth(act(sessionId), { onSuccess: () => sessionId, onFailure: ({ message }) => ({ sessionId, message }) })
  const [sessionIds, failures] = yield* Effect.partition(given, tryOn, { concurrency })
  return { sessionIds, failures }
})
