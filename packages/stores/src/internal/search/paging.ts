import { Effect, Option, Stream } from "effect"
import type { EventStore, SessionFilter, SessionPage, SessionQuery, SessionSummary } from "#harness"
import type { StoreError } from "effect-duplex/protocol"
import { newestFirst } from "../contract.ts"
import { conditionsOf, isInPeriod, matches, readFacts, withNotes } from "./facts.ts"

export type Query = NonNullable<EventStore["Service"]["query"]>

/** Whether a session belongs on the pages that follow the query's `after`. */
export const isPast = (summary: SessionSummary, { after }: Pick<SessionQuery, "after">): boolean =>
  after === undefined || newestFirst(summary, after) > 0

/** A page from the matches in order. One more than `limit` shows that there is a next. */
export const pageOf = (found: ReadonlyArray<SessionSummary>, limit: number): SessionPage => {
  const last = found.length > limit ? found[limit - 1] : undefined
  const next = last && { startedAtMs: last.startedAtMs ?? 0, sessionId: last.sessionId }
  return { sessions: found.slice(0, limit), ...(next && { next }) }
}

/** The matches on a store with no index, found by reading each log. */
export const scan = (
  store: Pick<EventStore["Service"], "list" | "read" | "notes">,
  query: Omit<SessionQuery, "limit">
): Stream.Stream<SessionSummary, StoreError> => {
  const conditions = conditionsOf(query)
  const factsOf = ({ problem, sessionId }: SessionSummary) =>
    Effect.zipWith(
      readFacts(sessionId, store.read(sessionId, { pcm: false }), problem),
      store.notes?.read(sessionId) ?? Effect.succeed([]),
      (facts, notes) => [withNotes(facts, notes)]
    ).pipe(
      // It was deleted after it was listed.
      Effect.catchReason("StoreError", "NotFound", () => Effect.succeed([]))
    )
  return store.list.pipe(
    Stream.filter((summary) => isInPeriod(summary, conditions) && isPast(summary, query)),
    Stream.mapEffect(factsOf),
    Stream.flattenIterable,
    Stream.filter((facts) => matches(facts, conditions)),
    Stream.map((facts) => facts.summary)
  )
}

const pageSize = 500

/** Every match, a page at a time. */
export const allPages = (query: Query, filter: SessionFilter): Stream.Stream<SessionSummary, StoreError> =>
  Stream.paginate(undefined as SessionPage["next"], (after) =>
    Effect.map(
      query({ ...filter, limit: pageSize, after }),
      ({ next, sessions }) => [sessions, Option.fromUndefinedOr(next)] as const
    )
  )
