/**
 * Finding recorded calls, the newest first. A store with no `query` of its own is searched by reading its logs.
 */
import { Effect, Schema, Stream } from "effect"
import { EventStore, type SessionFilter, type SessionPage, type SessionQuery, type SessionSummary } from "effect-duplex"
import { SessionError, type StoreError } from "effect-duplex/protocol"
import { oneLine } from "#common/text"
import { allPages, pageOf, scan } from "./internal/paging.ts"

const { Boolean, Finite, optional, String } = Schema

const Fields = Schema.Record(String, Schema.Union([String, Finite, Boolean])).check(Schema.isMaxProperties(32))

const filterFields = {
  sinceMs: optional(Finite),
  untilMs: optional(Finite),
  endReason: optional(String),
  failed: optional(Boolean),
  damaged: optional(Boolean),
  provider: optional(String),
  agent: optional(String),
  tool: optional(String),
  metadata: optional(Fields),
  notes: optional(Fields),
  text: optional(String.check(Schema.isMaxLength(1000))),
  copyOf: optional(String),
  awaitsNote: optional(String)
}

const checker = (schema: Schema.Codec<unknown>) => {
  const decode = Schema.decodeUnknownEffect(schema, { onExcessProperty: "error" })
  const refusal = ({ message }: Schema.SchemaError) =>
    new SessionError({ reason: { _tag: "InvalidInput" }, message: `The filter is not valid: ${oneLine(message)}` })
  return (given: unknown) => Effect.mapError(decode(given), refusal)
}

const checkFilter = checker(Schema.Struct(filterFields))

const checkQuery = checker(
  Schema.Struct({
    ...filterFields,
    limit: optional(Schema.Int.check(Schema.isBetween({ minimum: 1, maximum: 1000 }))),
    after: optional(Schema.Struct({ startedAtMs: Finite, sessionId: String }))
  })
)

/** One page of the matches: 25 unless `limit` says otherwise, and at most 1,000. */
export const page = Effect.fn("Search.page")(function* (
  given: Omit<SessionQuery, "limit"> & { readonly limit?: number | undefined } = {}
): Effect.fn.Return<SessionPage, SessionError | StoreError, EventStore> {
  yield* checkQuery(given)
  const store = yield* EventStore
  const query = { ...given, limit: given.limit ?? 25 }
  if (store.query !== undefined) return yield* store.query(query)
  return pageOf(yield* Stream.runCollect(Stream.take(scan(store, query), query.limit + 1)), query.limit)
})

/** Every match. */
export const all = (filter: SessionFilter = {}): Stream.Stream<SessionSummary, SessionError | StoreError, EventStore> =>
  Stream.unwrap(
    Effect.andThen(
      checkFilter(filter),
      EventStore.useSync((store) => (store.query === undefined ? scan(store, filter) : allPages(store.query, filter)))
    )
  )
