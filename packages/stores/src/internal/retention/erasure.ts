/**
 * Whether a call is the one that an erase asks for. Unlike a search, this allows for what a redaction has hidden.
 */
import { Effect, Option, Stream } from "effect"
import type { EventStore, SessionFilter, SessionSummary } from "#harness"
import type { SessionEvent, StoreError } from "effect-duplex/protocol"
import { valuesAt } from "#history/search/fields"
import { redactedFieldsOf, redactedKey } from "#history/search/marks"
import { allPages } from "#history/search/paging"
import { digestOf, isNumber, partyPath, plainNumber } from "#history/search/party"

type Store = EventStore["Service"]

/** Whether a call matches, or why that cannot be told. */
export type Verdict = boolean | { readonly doubt: string }

type Judge = (call: SessionSummary) => Effect.Effect<Verdict, StoreError>

/** A line is connected within a log's first records. */
const headLength = 500

const firstOf = <Type extends SessionEvent["type"]>(store: Store, { sessionId }: SessionSummary, type: Type) =>
  store.read(sessionId, { pcm: false }).pipe(
    Stream.take(headLength),
    Stream.filter((event): event is SessionEvent & SessionEvent<Type> => event.type === type),
    Stream.runHead,
    Effect.map(Option.getOrUndefined)
  )

const standIn = /[[<{*#•█…]+(?:.*[\]>}*#•█…])?|x{3,}|redacted|hidden/is

/** Whether `stored` looks like what a redaction would leave of `wanted`. */
const mayHide = (stored: string, wanted: string) => {
  const found = standIn.exec(stored)
  if (found === null) return stored === "" || (isNumber(wanted) && /^\+?[A-Z_]+$/.test(stored))
  return wanted.startsWith(stored.slice(0, found.index)) && wanted.endsWith(stored.slice(found.index + found[0].length))
}

const isWithin = (path: string, parent: string) => parent === "" || path === parent || path.startsWith(`${parent}.`)

/** Whether a redaction may have taken `wanted` out of a field that now has `values`. */
const wasHidden = Effect.fnUntraced(function* (
  store: Store,
  call: SessionSummary,
  [path, wanted]: readonly [string, string],
  values: ReadonlyArray<string>
) {
  const fields = redactedFieldsOf(call)
  if (fields !== undefined) {
    const parents = [...(fields.changed ?? []), ...(values.length === 0 ? (fields.lostUnder ?? []) : [])]
    return parents.some((parent) => isWithin(path, parent))
  }
  // Logs of 0.2.0 say only that their first record was redacted, and not where.
  if (!values.some((value) => mayHide(value, wanted))) return false
  return (yield* firstOf(store, call, "session.started"))?.redacted === true
})

const hidden = (path: string): Verdict => ({ doubt: `a redaction has changed its ${path}` })

const byField = (store: Store, path: string, wanted: string): Judge =>
  Effect.fnUntraced(function* (call) {
    const values = valuesAt(call.metadata, path)
    return values.includes(wanted) || ((yield* wasHidden(store, call, [path, wanted], values)) && hidden(path))
  })

/** A number as it is meant, and with or without its plus, which may or may not be the same line. */
const formsOf = (typed: string) => {
  const wanted = plainNumber(typed)
  return [wanted, wanted.startsWith("+") ? wanted.slice(1) : `+${wanted}`] as const
}

const byParty = Effect.fnUntraced(function* (store: Store, typed: string): Effect.fn.Return<Judge> {
  const [wanted, similar] = formsOf(typed)
  const [digest, similarDigest] = [yield* digestOf(wanted), yield* digestOf(similar)]
  const isSimilar: Verdict = { doubt: `its number is ${similar}, and not ${wanted}` }
  return Effect.fnUntraced(function* (call) {
    const kept = redactedFieldsOf(call)?.party
    if (kept !== undefined) return kept === digest || (kept === similarDigest && isSimilar)
    const parties = valuesAt(call.metadata, partyPath).map(plainNumber)
    // In 0.2.0, the user's own `metadata.phone` took the place of ours.
    const isOurs = parties.some(isNumber) && valuesAt(call.metadata, "phone.carrierCallId").length > 0
    if (!isOurs && call.metadata?.phone !== undefined) {
      const line = yield* firstOf(store, call, "phone.connected")
      const party = line && plainNumber(line.direction === "inbound" ? line.from : line.to)
      if (party !== undefined) parties.push(party)
    }
    if (parties.includes(wanted)) return true
    if (parties.includes(similar)) return isSimilar
    if (parties.length === 0 || isOurs) return false
    return (yield* wasHidden(store, call, [partyPath, wanted], parties)) && hidden(partyPath)
  })
})

type Fields = NonNullable<SessionFilter["metadata"]>

/** Filters that between them find each call that matches `metadata`, or may. */
const filtersFor = Effect.fnUntraced(function* (metadata: Fields) {
  const { [partyPath]: party, ...others } = metadata
  const forms = party === undefined ? [] : formsOf(String(party))
  const parents = Object.keys(others).flatMap((path) => {
    const keys = path.split(".")
    return ["", ...keys.map((_, at) => keys.slice(0, at + 1).join("."))]
  })
  const fields: ReadonlyArray<Fields> = [
    ...(party === undefined ? [others] : forms.map((form) => ({ ...others, [partyPath]: form }))),
    ...(yield* Effect.forEach(forms, digestOf)).map((digest) => ({ [`${redactedKey}.party`]: digest })),
    ...[...new Set(parents)].flatMap((path) =>
      ["changed", "lostUnder"].map((how) => ({ [`${redactedKey}.${how}`]: path }))
    )
  ]
  const filters: ReadonlyArray<SessionFilter> = [{ unclearMetadata: true }, { damaged: true }]
  return [...fields.map((each) => ({ metadata: each })), ...filters]
})

/** The calls that have to be judged, each once. Only a store with no index has to give all of its own. */
export const candidatesFor = Effect.fnUntraced(function* (store: Store, metadata: Fields) {
  if (!store.isIndexed) return store.list
  const seen = new Set<string>()
  return Stream.fromArray(yield* filtersFor(metadata)).pipe(
    Stream.flatMap((filter) => allPages(store.query, filter)),
    Stream.filter(({ sessionId }) => !seen.has(sessionId) && seen.add(sessionId).size > 0)
  )
}, Stream.unwrap)

/** Gives what judges a call by every field of `metadata`. */
export const makeJudge = Effect.fnUntraced(function* (store: Store, metadata: Fields) {
  const judges = yield* Effect.forEach(Object.entries(metadata), ([path, value]) =>
    path === partyPath ? byParty(store, String(value)) : Effect.succeed(byField(store, path, String(value)))
  )
  return Effect.fnUntraced(function* (call: SessionSummary) {
    if (call.locked !== undefined) return { doubt: call.locked }
    let all: Verdict = true
    for (const judge of judges) {
      const verdict = yield* Effect.catch(judge(call), ({ message, reason }) =>
        Effect.succeed<Verdict>(reason._tag !== "NotFound" && { doubt: `its log cannot be read: ${message}` })
      )
      if (verdict === false) return false
      if (verdict !== true) all = verdict
    }
    return all
  })
})
