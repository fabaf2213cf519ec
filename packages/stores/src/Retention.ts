/**
 * Keeping recordings no longer than needed. For one session, use the store's `remove` or `strip`.
 */
import { Clock, Duration, Effect, Predicate, Stream } from "effect"
import { EventStore, type SessionFilter, type SessionSummary } from "effect-duplex"
import type { SessionError, StoreError } from "effect-duplex/protocol"
import { invalid } from "#harness/base/errors"
import { copiesOf } from "./internal/copies.ts"
import { originsOf } from "./internal/facts.ts"
import { onEach } from "./internal/onEach.ts"
import * as Search from "./Search.ts"

export interface Pruned {
  readonly sessionIds: ReadonlyArray<string>
  /** The logs that could not be pruned. A failure does not stop the others from being pruned. */
  readonly failures: ReadonlyArray<{ readonly sessionId: string; readonly message: string }>
}

const unreadable = (consequence: string, { problem, sessionId }: SessionSummary) => ({
  sessionId,
  message: `It is damaged, ${consequence}: ${problem}`
})

/**
 * Deletes, or strips to metadata, every session that ended longer ago than `olderThan`. A damaged log that may be that
 * old, and whose end cannot be read, is among the failures.
 */
export const prune = Effect.fn("Retention.prune")(function* (options: {
  readonly olderThan: Duration.Input
  /** Default `remove`. */
  readonly action?: "remove" | "strip" | undefined
  /** Only says what would be pruned. */
  readonly dryRun?: boolean | undefined
}): Effect.fn.Return<Pruned, StoreError, EventStore> {
  const store = yield* EventStore
  const before = (yield* Clock.currentTimeMillis) - Duration.toMillis(options.olderThan)
  const strips = options.action === "strip"
  const due: Array<string> = []
  const damaged: Array<Pruned["failures"][number]> = []
  yield* Stream.runForEach(store.list, (log) =>
    Effect.sync(() => {
      const { audioRetention, durationMs = 0, endReason, problem, startedAtMs = -Infinity } = log
      if (startedAtMs + durationMs >= before || (strips && audioRetention === "metadata")) return
      if (endReason !== undefined && log.startedAtMs !== undefined) due.push(log.sessionId)
      else if (problem !== undefined) damaged.push(unreadable("so when it ended is not known", log))
    })
  )
  const pruned = yield* onEach(due, options.dryRun === true ? () => Effect.void : strips ? store.strip : store.remove)
  return { ...pruned, failures: [...pruned.failures, ...damaged] }
})

export interface Erased extends Pruned {
  /** Those of `sessionIds` that were replays or shadow runs. */
  readonly copies: ReadonlyArray<string>
  /** Damaged logs that were left, since their metadata can be read and does not match. */
  readonly damaged: Pruned["failures"]
}

/**
 * Deletes the sessions whose metadata matches, with their replays and shadow runs and all that the store keeps beside
 * them. A live call, and a damaged log whose metadata cannot be read, are among the failures. It is safe to run again.
 */
export const erase = Effect.fn("Retention.erase")(function* (options: {
  /** At least one field, as in a search. */
  readonly metadata: NonNullable<SessionFilter["metadata"]>
  /** Only says what would be erased. */
  readonly dryRun?: boolean | undefined
}): Effect.fn.Return<Erased, SessionError | StoreError, EventStore> {
  const { dryRun = false, metadata } = options
  if (!Predicate.isObject(metadata) || Object.keys(metadata).length === 0) {
    return yield* invalid("Erasing needs a filter: at least one field in `metadata`")
  }
  const store = yield* EventStore
  const matches = yield* Stream.runCollect(Search.all({ metadata }))
  const originals = matches.filter((log) => originsOf(log).length === 0).map((log) => log.sessionId)
  const made = matches.filter((log) => originsOf(log).length > 0).map((log) => log.sessionId)
  const copies = [...made, ...(yield* copiesOf([...originals, ...made]))]
  // Copies are deleted first, so that an interrupted run leaves the originals through which the next finds the rest.
  const targets = new Set([...originals, ...copies].toReversed())
  const others = (yield* Stream.runCollect(Search.all({ damaged: true }))).filter((log) => !targets.has(log.sessionId))
  const { failures, sessionIds } = yield* onEach([...targets], dryRun ? () => Effect.void : store.remove)
  const gone = new Set(sessionIds)
  const isUnknown = (log: SessionSummary) => log.provider === undefined
  return {
    sessionIds,
    copies: copies.filter((sessionId) => gone.has(sessionId)),
    failures: [
      ...failures,
      ...others.filter(isUnknown).map((log) => unreadable("and its metadata cannot be read", log))
    ],
    damaged: others.filter((log) => !isUnknown(log)).map((log) => unreadable("and does not match", log))
  }
})
