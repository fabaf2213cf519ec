/**
 * Finding encrypted calls. Metadata is found by its digests. The index has no words or notes, so for those each call that
 * the other conditions leave is decrypted.
 */
import { Effect, Stream } from "effect"
import type { SessionEvent, StoreError } from "effect-duplex/protocol"
import type { Note, SessionQuery, SessionSummary } from "#harness"
import { conditionsOf, hasField, makeFacts, withNotes } from "#history/search/facts"
import { newestFirst } from "#history/search/model"
import { foldInto, pageOf, type Query } from "#history/search/paging"
import { digestFilter, isSealed } from "./header.ts"
import { attempt, openValue } from "./records.ts"
import type { Store, Vault } from "./vault.ts"

/** A call whose key cannot be had, or whose header is damaged, is `locked`, which hides no other. */
export const openSummary =
  (vault: Vault) =>
  (summary: SessionSummary): Effect.Effect<SessionSummary> => {
    if (!isSealed(summary)) return Effect.succeed(summary)
    const { metadata: _, notes, ...rest } = summary
    const damaged = (problem: string) => ({ ...rest, problem, failed: true })
    return Effect.gen(function* () {
      const call = yield* vault.unlock(summary)
      if (call === undefined) return summary
      const metadata = call.metadata && { metadata: call.metadata }
      const opening = attempt(() =>
        Object.entries(notes ?? {}).map(([name, value]) => [name, openValue(name, value, call.key)])
      )
      return yield* Effect.match(opening, {
        onSuccess: (opened) => ({ ...rest, ...metadata, ...(notes && { notes: Object.fromEntries(opened) }) }),
        onFailure: ({ message }) => ({ ...damaged(message), ...metadata })
      })
    }).pipe(
      Effect.catch(({ message, reason }) =>
        Effect.succeed({ ...(reason._tag === "Damaged" ? damaged(message) : rest), locked: message })
      )
    )
  }

/** Nobody can tell whether such a call matches, so it is listed, with why. */
const awaitsKey = ({ locked, problem }: SessionSummary) => locked !== undefined && locked !== problem

interface Logs {
  readonly read: (sessionId: string, options: { readonly pcm: false }) => Stream.Stream<SessionEvent, StoreError>
  readonly readNotes: (sessionId: string) => Effect.Effect<ReadonlyArray<Note>, StoreError>
}

const scanPageSize = 200

export const makeQuery = (inner: Store, vault: Vault, logs: Logs): Query => {
  /** A store may have calls from before it was encrypted, so a filter on metadata is asked in both forms. */
  const indexed = Effect.fnUntraced(function* (query: SessionQuery) {
    const storeKey = yield* vault.findStoreKey
    const fields = query.metadata ?? {}
    const forms =
      storeKey === undefined || Object.keys(fields).length === 0
        ? [query]
        : [query, { ...query, metadata: digestFilter(storeKey, fields) }]
    const pages = yield* Effect.forEach(forms, inner.query)
    const found = new Map(pages.flatMap((page) => page.sessions.map((summary) => [summary.sessionId, summary])))
    const { next, sessions } = pageOf([...found.values()].sort(newestFirst), query.limit)
    const after = next ?? pages.find((page) => page.next !== undefined)?.next
    return {
      sessions: yield* Effect.forEach(sessions, openSummary(vault), { concurrency: 8 }),
      ...(after && { next: after })
    }
  })

  const hasText = Effect.fnUntraced(function* ({ locked, sessionId }: SessionSummary, text: string) {
    if (text === "" || locked !== undefined) return text === ""
    const fold = makeFacts(sessionId)
    const error = yield* foldInto(fold, logs.read(sessionId, { pcm: false }))
    if (error?.reason._tag === "Unavailable") return yield* error
    const notes = yield* Effect.orElseSucceed(logs.readNotes(sessionId), () => [])
    return withNotes(fold.snapshot(), notes).words.includes(text)
  })

  return Effect.fnUntraced(function* (query) {
    const { fields, text } = conditionsOf({ notes: query.notes, text: query.text })
    if ((text === "" && fields.length === 0) || (yield* vault.findStoreKey) === undefined) return yield* indexed(query)
    const found: Array<SessionSummary> = []
    for (let { after } = query; found.length <= query.limit;) {
      const page = yield* indexed({ ...query, notes: undefined, text: undefined, limit: scanPageSize, after })
      for (const summary of page.sessions) {
        if (found.length > query.limit) break
        const isMatch = fields.every((field) => hasField(summary, field)) && (yield* hasText(summary, text))
        if (isMatch || awaitsKey(summary)) found.push(summary)
      }
      if ((after = page.next) === undefined) break
    }
    return pageOf(found, query.limit)
  })
}
