import { Effect, Stream } from "effect"
import * as Search from "../../Search.ts"

/** The replays and shadow runs that were made from these sessions, or from each other, the nearest first. */
export const copiesOf = Effect.fnUntraced(function* (sessionIds: ReadonlyArray<string>) {
  const found = new Set(sessionIds)
  const originals = found.size
  // A set's loop also visits what is added on the way.
  for (const copyOf of found) {
    yield* Stream.runForEach(Search.all({ copyOf }), (copy) => Effect.sync(() => found.add(copy.sessionId)))
  }
  return [...found].slice(originals)
})
