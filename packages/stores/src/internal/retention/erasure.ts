/**
 * Whether a call is the one that an erase asks for. Unlike a search, this allows for what a redaction has hidden.
 */
import { Effect, Option, Stream } from "effect"
import type { EventStore, SessionSummary } from "#harness"
import type { SessionEvent, StoreError } from "effect-duplex/protocol"
import { valuesAt } from "#history/search/fields"
import { redactedFieldsOf } from "#history/search/marks"
import { digestOf, isNumber, partyPath, plainNumber } from "../party.ts"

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

const byParty = Effect.fnUntraced(function* (store: Store, typed: string): Effect.fn.Return<Judge> {
  const wanted = plainNumber(typed)
  /** With and without a plus, it may or may not be the same line. */
  const similar = wanted.startsWith("+") ? wanted.slice(1) : `+${wanted}`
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

/** Gives what judges a call by every field of `metadata`. */
export const makeJudge = Effect.fnUntraced(function* (
  store: Store,
  metadata: Readonly<Record<string, string | number | boolean>>
) {
  const judges = yield* Effect.forEach(Object.entries(metadata), ([path, value]) =>
    path === partyPath ? byParty(store, String(value)) : Effect.succeed(byField(store, path, String(value)))
  )
  return Effect.fnUntraced(function* (call: SessionSummary) {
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
