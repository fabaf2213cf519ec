/**
 * The list of calls, its total, and the filter that the page's URL stands for.
 */
import { Effect, Struct } from "effect"
import { EventStore, type SessionFilter, type Switchboard } from "effect-duplex"
import { Search } from "effect-duplex/stores"
import { excerpt } from "#common/text"
import { invalid } from "#protocol/checks"
import { type Operator, within } from "./operator.ts"

export type CallsPage = Effect.Success<ReturnType<typeof listCalls>>

/** A total or an overview covers this many of the newest calls. */
export const maxCounted = 20_000

/** Nothing if no call that the operator may see can match. */
export const filterOf = Effect.fnUntraced(function* (query: URLSearchParams, operator: Operator) {
  const time = (name: string) => (query.has(name) ? Number(query.get(name)) : undefined)
  const fields = query.getAll("where").map((text) => /^([^=]+)=(.+)$/s.exec(text)?.slice(1) ?? text)
  const odd = fields.find((field) => typeof field === "string")
  if (odd !== undefined) {
    return yield* invalid(`Metadata is found by KEY=VALUE, such as customer.id=42, and not by ${odd}`)
  }
  return within(operator, {
    sinceMs: time("sinceMs"),
    untilMs: time("untilMs"),
    failed: query.has("failed") || undefined,
    text: query.get("search") || undefined,
    metadata: Object.fromEntries(fields as Array<Array<string>>)
  })
})

export const listCalls = Effect.fnUntraced(function* (
  filter: SessionFilter | undefined,
  cursor: string | null,
  switchboard: Switchboard["Service"]
) {
  if (filter === undefined) return { calls: [], next: undefined }
  const [startedAtMs, sessionId = ""] = cursor?.split("~") ?? []
  const after = cursor === null ? undefined : { startedAtMs: Number(startedAtMs), sessionId }
  const { next, sessions } = yield* Search.page({ ...filter, after })
  const live = new Map((yield* switchboard.sessions).map((call) => [call.sessionId, call]))
  // The list shows neither metadata nor notes, and one call's may be huge.
  const calls = sessions.map((call) => ({
    ...Struct.omit(call, ["metadata", "notes"]),
    endReason: call.endReason && excerpt(call.endReason, 200),
    problem: call.problem && excerpt(call.problem, 200),
    live: live.has(call.sessionId),
    node: live.get(call.sessionId)?.node
  }))
  return { calls, next }
})

/** The newest matches, up to `maxCounted`, and whether there are more. */
export const newest = Effect.fnUntraced(function* (filter: SessionFilter | undefined) {
  if (filter === undefined) return { calls: [], hasMore: false }
  const { query } = yield* EventStore
  // The first page has checked the filter. One query for the rest costs far less than many.
  const first = yield* Search.page({ ...filter, limit: 1000 })
  if (first.next === undefined) return { calls: first.sessions, hasMore: false }
  const { sessions: all } = yield* query({ ...filter, limit: maxCounted + 1 })
  return { calls: all.slice(0, maxCounted), hasMore: all.length > maxCounted }
})
