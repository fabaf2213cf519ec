import { Array as Arr, Effect, Stream } from "effect"
import { EventStore, type SessionSummary } from "#harness"
import { originsOf } from "#history/search/marks"
import * as Search from "../../Search.ts"

/** Gives what finds the direct copies of a session: by the store's index, or else from one pass over all its calls. */
const makeFinder = Effect.gen(function* () {
  if ((yield* EventStore).isIndexed) return (copyOf: string) => Stream.runCollect(Search.all({ copyOf }))
  const pairs = Stream.flatMap(yield* EventStore.useSync(({ list }) => list), (copy) =>
    Stream.fromArray(originsOf(copy).map((origin) => ({ copy, origin })))
  )
  const byOrigin = new Map(Object.entries(Arr.groupBy(yield* Stream.runCollect(pairs), ({ origin }) => origin)))
  return (origin: string) => Effect.succeed(byOrigin.get(origin)?.map(({ copy }) => copy) ?? [])
})

/** The replays and shadow runs that were made from these sessions, or from each other, the nearest first. */
export const copiesOf = Effect.fnUntraced(function* (sessionIds: ReadonlyArray<string>) {
  const copies: Array<SessionSummary> = []
  if (sessionIds.length === 0) return copies
  const [found, find] = [new Set(sessionIds), yield* makeFinder]
  // A set's loop also visits what is added on the way.
  for (const origin of found) {
    for (const copy of yield* find(origin)) {
      if (!found.has(copy.sessionId)) copies.push(copy)
      found.add(copy.sessionId)
    }
  }
  return copies
})
