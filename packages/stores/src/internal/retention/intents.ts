/**
 * An erasure is recorded in a mark before anything is deleted, so that whoever comes next can finish it.
 */
import { Effect, Option, Schema, Stream } from "effect"
import type { EventStore } from "#harness"
import { storeError, unavailableAs } from "../contract.ts"
import { onEach } from "./onEach.ts"

type Store = EventStore["Service"]

/** The calls to erase, each with its start, which tells it from a later call with the same id. */
const Targets = Schema.fromJsonString(Schema.Array(Schema.Tuple([Schema.String, Schema.NullOr(Schema.Finite)])))
export type Targets = typeof Targets.Type

const prefix = "erasure-"

/** The erasures that have not finished, by the names of their marks. */
export const unfinished = Effect.fnUntraced(function* ({ marks }: Store) {
  const found = new Map<string, Targets>()
  for (const name of marks === undefined ? [] : yield* marks.names) {
    const text = name.startsWith(prefix) ? yield* marks?.read(name) ?? Effect.undefined : undefined
    if (text === undefined) continue
    const damaged = () => storeError("Damaged", `The mark ${name}, of an erasure, cannot be read`)
    found.set(name, yield* Effect.mapError(Schema.decodeEffect(Targets)(text), damaged))
  }
  return found
})

/** Records an erasure, and gives its mark's name. A full disk must not keep it from starting. */
export const recordErasure = ({ marks }: Store, targets: Targets) => {
  const name = prefix + crypto.randomUUID()
  return (marks?.write(name, JSON.stringify(targets)) ?? Effect.void).pipe(
    Effect.catchIf(
      (error) => error.outOfRoom === true,
      () => Effect.void
    ),
    Effect.as(name)
  )
}

const eraseOne = Effect.fnUntraced(function* (store: Store, sessionId: string, startedAtMs: number | null) {
  const first = yield* Effect.orElseSucceed(
    Stream.runHead(store.read(sessionId, { pcm: false, limit: 1 })),
    Option.none
  )
  if (startedAtMs !== null && Option.exists(first, ({ recordedAtMs }) => recordedAtMs !== startedAtMs)) return
  // Removing a call that is gone takes out what an interrupted deletion has left of it.
  yield* Effect.catchReason(store.remove(sessionId), "StoreError", "NotFound", () => Effect.void)
})

/** Deletes the calls of some erasures, and then the marks of those that have none left. */
export const carryOut = Effect.fnUntraced(function* (store: Store, erasures: ReadonlyMap<string, Targets>) {
  const targets = new Map([...erasures.values()].flat())
  const outcomes = yield* onEach(targets.keys(), (id) => eraseOne(store, id, targets.get(id) ?? null))
  const { failures, sessionIds } = outcomes
  const advice = `Calls deleted: ${sessionIds.length} of ${targets.size}. The store may still hold parts of erased calls, so erase again later`
  yield* Effect.mapError(store.purge(sessionIds), unavailableAs(advice))
  const left = new Set(failures.map(({ sessionId }) => sessionId))
  for (const [name, own] of erasures) {
    if (!own.some(([sessionId]) => left.has(sessionId))) yield* store.marks?.remove(name) ?? Effect.void
  }
  return outcomes
})
