/**
 * Finding recorded calls, the newest first. A store with no `query` of its own is searched by reading its logs.
 */
import { Effect, Stream } from "effect"
import { EventStore, type SessionFilter, type SessionPage, type SessionQuery, type SessionSummary } from "#harness"
import type { SessionError, StoreError } from "effect-duplex/protocol"
import { withPrivateSpans } from "#common/spans"
import { checkFilter, checkQuery } from "./internal/search/filters.ts"
import { allPages, pageOf, scan } from "./internal/search/paging.ts"

type PageQuery = Omit<SessionQuery, "limit"> & { readonly limit?: number | undefined }

/** One page of the matches: 25 unless `limit` says otherwise, and at most 1,000. */
export const page: (query?: PageQuery) => Effect.Effect<SessionPage, SessionError | StoreError, EventStore> =
  Effect.fnUntraced(
    function* (given: PageQuery = {}): Effect.fn.Return<SessionPage, SessionError | StoreError, EventStore> {
      yield* checkQuery(given)
      const store = yield* EventStore
      const query = { ...given, limit: given.limit ?? 25 }
      if (store.query !== undefined) return yield* store.query(query)
      return pageOf(yield* Stream.runCollect(Stream.take(scan(store, query), query.limit + 1)), query.limit)
    },
    Effect.withSpan("Search.page"),
    withPrivateSpans
  )

/** Every match. */
export const all = (filter: SessionFilter = {}): Stream.Stream<SessionSummary, SessionError | StoreError, EventStore> =>
  Stream.unwrap(
    Effect.andThen(
      checkFilter(filter),
      EventStore.useSync((store) => (store.query === undefined ? scan(store, filter) : allPages(store.query, filter)))
    )
  )
