/**
 * Finding recorded calls, the newest first.
 */
import { Effect, Stream } from "effect"
import { EventStore, type SessionFilter, type SessionPage, type SessionQuery, type SessionSummary } from "#harness"
import type { SessionError, StoreError } from "effect-duplex/protocol"
import { withPrivateSpans } from "#common/spans"
import { checkFilter, checkQuery } from "./internal/filters.ts"
import { allPages } from "#history/search/paging"

type PageQuery = Omit<SessionQuery, "limit"> & { readonly limit?: number | undefined }

/** One page of the matches: 25 unless `limit` says otherwise, and at most 1,000. */
export const page: (query?: PageQuery) => Effect.Effect<SessionPage, SessionError | StoreError, EventStore> =
  Effect.fnUntraced(
    function* (given: PageQuery = {}): Effect.fn.Return<SessionPage, SessionError | StoreError, EventStore> {
      yield* checkQuery(given)
      return yield* (yield* EventStore).query({ ...given, limit: given.limit ?? 25 })
    },
    Effect.withSpan("Search.page"),
    withPrivateSpans
  )

/** Every match. */
export const all = (filter: SessionFilter = {}): Stream.Stream<SessionSummary, SessionError | StoreError, EventStore> =>
  Stream.unwrap(
    Effect.andThen(
      checkFilter(filter),
      EventStore.useSync((store) => allPages(store.query, filter))
    )
  )
