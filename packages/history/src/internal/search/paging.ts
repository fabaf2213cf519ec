import { Effect, Option, Stream } from "effect"
import type { SessionEvent, StoreError } from "effect-duplex/protocol"
import { conditionsOf, isInPeriod, makeFacts, matches, withNotes } from "./facts.ts"
import {
  newestFirst,
  type Note,
  type SessionFilter,
  type SessionPage,
  type SessionQuery,
  type SessionSummary
} from "./model.ts"

export type Query = (query: SessionQuery) => Effect.Effect<SessionPage, StoreError>

/** Whether a session belongs on the pages that follow the query's `after`. */
export const isPast = (summary: SessionSummary, { after }: Pick<SessionQuery, "after">): boolean =>
  after === undefined || newestFirst(summary, after) > 0

/** A page from the matches in order. One more than `limit` shows that there is a next. */
export const pageOf = (found: ReadonlyArray<SessionSummary>, limit: number): SessionPage => {
  const last = found.length > limit ? found[limit - 1] : undefined
  const next = last && { startedAtMs: last.startedAtMs ?? 0, sessionId: last.sessionId }
  return { sessions: found.slice(0, limit), ...(next && { next }) }
}

/** What a search reads of a store that has no index. */
export interface Logs {
  readonly list: Stream.Stream<SessionSummary, StoreError>
  readonly read: (sessionId: string, options: { readonly pcm: false }) => Stream.Stream<SessionEvent, StoreError>
  /** A log that is gone has none. */
  readonly notesOf: (sessionId: string) => Effect.Effect<ReadonlyArray<Note>, StoreError>
}

/** Adds a log's records to its facts, and gives the error at which that stopped, if any. */
export const foldInto = (facts: ReturnType<typeof makeFacts>, events: Stream.Stream<SessionEvent, StoreError>) =>
  Stream.runForEachArray(events, (some) => Effect.sync(() => some.forEach((event) => facts.add(event)))).pipe(
    Effect.match({ onSuccess: () => undefined, onFailure: (error) => error })
  )

/** Finds a page of matches by reading each log. */
export const scan = Effect.fnUntraced(function* ({ list, notesOf, read }: Logs, query: SessionQuery) {
  const conditions = conditionsOf(query)
  const found: Array<SessionSummary> = []
  for (const summary of (yield* Stream.runCollect(list)).sort(newestFirst)) {
    if (!isInPeriod(summary, conditions) || !isPast(summary, query)) continue
    const { problem, sessionId } = summary
    const fold = makeFacts(sessionId)
    const error = yield* foldInto(fold, read(sessionId, { pcm: false }))
    // It was deleted after it was listed.
    if (error?.reason._tag === "NotFound") continue
    const isDamaged = problem !== undefined || error?.reason._tag === "Damaged" || error?.reason._tag === "NewerFormat"
    if (error !== undefined && !isDamaged) return yield* error
    const facts = withNotes(fold.snapshot(error?.message ?? problem), yield* notesOf(sessionId))
    if (matches(facts, conditions) && found.push(facts.summary) > query.limit) break
  }
  return pageOf(found, query.limit)
})

const pageSize = 500

/** Every match, a page at a time. */
export const allPages = (query: Query, filter: SessionFilter): Stream.Stream<SessionSummary, StoreError> =>
  Stream.paginate(undefined as SessionPage["next"], (after) =>
    Effect.map(
      query({ ...filter, limit: pageSize, after }),
      ({ next, sessions }) => [sessions, Option.fromUndefinedOr(next)] as const
    )
  )
