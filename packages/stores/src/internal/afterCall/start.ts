/**
 * Where an after-call hook starts, and which calls it owes from there on.
 */
import { Effect, Stream } from "effect"
import { EventStore, type HookStart, type SessionSummary } from "#harness"
import * as Search from "../../Search.ts"
import { isRealCall } from "#history/search/marks"

type Store = EventStore["Service"]

/** For a call whose first record is still on its way, and for clocks that differ. */
const marginMs = 60_000

/** The start of the oldest call that has not ended, or `atMs` if that is earlier. */
const oldestOpenMs = (store: Store, atMs: number) =>
  Stream.runFold(
    store.unended,
    () => atMs,
    (oldest, { problem, startedAtMs = atMs }) => (problem === undefined ? Math.min(oldest, startedAtMs) : oldest)
  )

/** The calls that a hook, first seen at `seenAtMs` unless the store knows better, has not finished for. */
export const makeOwedCalls = (store: Store, name: string, seenAtMs: number, sinceMs?: number) => {
  let start: HookStart | undefined

  const findStart = Effect.gen(function* () {
    if (start !== undefined) return start
    const proposed = { endedSinceMs: seenAtMs, startedSinceMs: (yield* oldestOpenMs(store, seenAtMs)) - marginMs }
    return (start = yield* store.notes.hookStart(name, proposed))
  })

  const awaiting = (from: number, untilMs?: number) =>
    Search.all({ awaitsNote: name, sinceMs: from, untilMs }).pipe(
      Stream.filter(isRealCall),
      Stream.provideService(EventStore, store)
    )

  /** Those that were live when the hook was first seen. Each look narrows the period, until there is none left. */
  const overlapping = Effect.fnUntraced(function* ({ endedSinceMs, startedSinceMs }: HookStart) {
    if (startedSinceMs >= endedSinceMs) return []
    const openMs = yield* oldestOpenMs(store, endedSinceMs)
    const endedLater = ({ durationMs = 0, startedAtMs = 0 }: SessionSummary) => startedAtMs + durationMs >= endedSinceMs
    const found = yield* Stream.runCollect(Stream.filter(awaiting(startedSinceMs, endedSinceMs), endedLater))
    const oldestMs = found.reduce((oldest, { startedAtMs = oldest }) => Math.min(oldest, startedAtMs), openMs)
    start = { endedSinceMs, startedSinceMs: Math.max(startedSinceMs, oldestMs) }
    return found
  })

  return {
    /** Makes the start durable. */
    register: findStart,
    owed: Stream.unwrap(
      Effect.map(findStart, (known) =>
        sinceMs === undefined
          ? Stream.concat(awaiting(known.endedSinceMs), Stream.fromArrayEffect(overlapping(known)))
          : awaiting(sinceMs)
      )
    )
  }
}
