/**
 * Keeping recordings no longer than needed. For one session, use the store's `remove` or `strip`.
 */
import { Clock, type Duration, Effect, Stream } from "effect"
import { EventStore, type SessionFilter, type SessionSummary } from "#harness"
import type { SessionError, StoreError } from "effect-duplex/protocol"
import { withPrivateSpans } from "#common/spans"
import { copiedCallOf } from "#encryption/copies"
import { makeSweep } from "#harness/session/sweepAbandoned"
import { warn } from "./internal/contract.ts"
import { copiesOf } from "./internal/retention/copies.ts"
import { candidatesFor, makeJudge } from "./internal/retention/erasure.ts"
import { carryOut, recordErasure, unfinished } from "./internal/retention/intents.ts"
import { originsOf } from "#history/search/marks"
import { onEach, type Outcomes } from "./internal/retention/onEach.ts"
import { checkErase, checkPrune } from "./internal/retention/options.ts"

/** The logs that were pruned, and those that were left. A failure does not stop the others from being pruned. */
export type Pruned = Outcomes

/** A call that has not ended may be waiting to be resumed for this long after its last record. */
const resumableMs = 10 * 60_000

const unreadable = (consequence: string, { problem, sessionId }: SessionSummary) => ({
  sessionId,
  message: `It is damaged, ${consequence}: ${problem}`
})

const idOf = ({ sessionId }: SessionSummary) => sessionId

const existingStore = Effect.tap(Effect.service(EventStore), (store) => store.exists)

/**
 * Deletes, or strips to metadata, every session whose last record is older than `olderThan`. One that never ended goes
 * too, once its writer is known to be gone. It fails as `NotFound` if the store does not exist.
 */
export const prune = Effect.fnUntraced(
  function* (options: {
    readonly olderThan: Duration.Input
    /** Default `remove`. */
    readonly action?: "remove" | "strip" | undefined
    /** Only says what would be pruned. */
    readonly dryRun?: boolean | undefined
  }): Effect.fn.Return<
    Pruned & {
      /** Calls that were left since they have not ended, and have a record of the last 10 minutes. */
      readonly unended: ReadonlyArray<string>
    },
    SessionError | StoreError,
    EventStore
  > {
    const ageMs = yield* checkPrune(options)
    const store = yield* existingStore
    const now = yield* Clock.currentTimeMillis
    const strips = options.action === "strip"
    const [due, unended]: [Array<string>, Array<string>] = [[], []]
    const abandoned: Array<SessionSummary> = []
    const damaged: Array<Pruned["failures"][number]> = []
    yield* Stream.runForEach(store.list, (log) =>
      Effect.sync(() => {
        const { audioRetention, durationMs = 0, endReason, problem, sessionId, startedAtMs } = log
        const quietMs = now - (startedAtMs ?? -Infinity) - durationMs
        if (!(quietMs > ageMs) || (strips && audioRetention === "metadata")) return
        if (endReason !== undefined && startedAtMs !== undefined) due.push(sessionId)
        else if (problem !== undefined) damaged.push(unreadable("so when it ended is not known", log))
        else if (quietMs <= resumableMs) unended.push(sessionId)
        else if (startedAtMs !== undefined) abandoned.push(log)
      })
    )
    const { dryRun = false } = options
    // Only a log that has ended can be stripped.
    if (strips && !dryRun) yield* makeSweep({ ...store, unended: Stream.fromArray(abandoned) }, 0)
    const targets = [...due, ...abandoned.map((log) => log.sessionId)]
    const pruned = yield* onEach(targets, dryRun ? () => Effect.void : strips ? store.strip : store.remove)
    return { ...pruned, unended, failures: [...pruned.failures, ...damaged] }
  },
  Effect.withSpan("Retention.prune"),
  withPrivateSpans
)

export interface Erased extends Pruned {
  /** Those of `sessionIds` that were replays or shadow runs. */
  readonly copies: ReadonlyArray<string>
  /** Damaged logs that were left, since their metadata can be read and does not match. */
  readonly damaged: Pruned["failures"]
  /** Where their bytes may still be, which only the database's vacuum or new backups can change. */
  readonly remains: string
}

/**
 * Deletes the sessions whose metadata matches, with their replays and shadow runs and all that the store keeps beside
 * them. A live call, and one of which it cannot be told whether it matches, are among the failures. It is recorded
 * before it starts, and also finishes any earlier one. It fails as `NotFound` if the store does not exist.
 */
export const erase = Effect.fnUntraced(
  function* (options: {
    /** At least one field, as in a search. `phone.party` also matches a number that was redacted. */
    readonly metadata: NonNullable<SessionFilter["metadata"]>
    /** Only says what would be erased. */
    readonly dryRun?: boolean | undefined
  }): Effect.fn.Return<Erased, SessionError | StoreError, EventStore> {
    yield* checkErase(options)
    const store = yield* existingStore
    const judge = yield* makeJudge(store, options.metadata)
    const [originals, made]: [Array<SessionSummary>, Array<SessionSummary>] = [[], []]
    const doubtful: Array<Pruned["failures"][number]> = []
    const damaged: typeof doubtful = []
    yield* Stream.runForEach(candidatesFor(store, options.metadata), (log) =>
      Effect.map(judge(log), (verdict) => {
        const { metadata, problem, provider, sessionId } = log
        if (verdict === true) (originsOf(log).length === 0 ? originals : made).push(log)
        else if (verdict !== false) {
          doubtful.push({ sessionId, message: `It may match, and was left: ${verdict.doubt}` })
        } else if (problem === undefined) return
        else if (provider === undefined && metadata === undefined) {
          doubtful.push(unreadable("and its metadata cannot be read", log))
        } else damaged.push(unreadable("and does not match", log))
      })
    )
    const copies = [...made, ...(yield* copiesOf([...originals, ...made].map(idOf)))]
    // Copies go first, so that even where nothing is recorded, the originals are left through which to find them.
    const targets = new Map(
      [...originals, ...copies].toReversed().map((log) => [log.sessionId, log.startedAtMs ?? null])
    )
    // While a call is being encrypted, there is a moment when only its copy can be found.
    for (const log of made) {
      const copied = copiedCallOf(log)
      if (copied !== undefined && log.startedAtMs !== undefined && !targets.has(copied)) {
        targets.set(copied, log.startedAtMs)
      }
    }
    const run = Effect.gen(function* () {
      const erasures = yield* unfinished(store)
      if (targets.size > 0) erasures.set(yield* recordErasure(store, [...targets]), [...targets])
      return yield* carryOut(store, erasures)
    })
    const { failures, sessionIds } = options.dryRun ? { sessionIds: [...targets.keys()], failures: [] } : yield* run
    const gone = new Set(sessionIds)
    const isLeft = ({ sessionId }: { readonly sessionId: string }) => !targets.has(sessionId)
    return {
      sessionIds,
      remains: store.remains,
      copies: copies.map(idOf).filter((sessionId) => gone.has(sessionId)),
      failures: [...failures, ...doubtful.filter(isLeft)],
      damaged: damaged.filter(isLeft)
    }
  },
  Effect.withSpan("Retention.erase"),
  withPrivateSpans
)

const warnOfEach = (text: string, { failures }: Pruned) =>
  Effect.forEach(failures, (left) => warn(text, left, { sessionId: left.sessionId }), { discard: true })

/** Finishes the erasures that failed or were killed. A server does this as it starts, and every minute. */
export const finishErasures: Effect.Effect<void, StoreError, EventStore> = Effect.gen(function* () {
  const store = yield* EventStore
  const erasures = yield* unfinished(store)
  if (erasures.size > 0) yield* warnOfEach("A session is waiting to be erased", yield* carryOut(store, erasures))
})

/** `prune` for a server, which runs it every minute: what it could not delete is a warning in the server's log. */
export const enforce = (
  options: Parameters<typeof prune>[0]
): Effect.Effect<void, SessionError | StoreError, EventStore> =>
  Effect.flatMap(prune(options), (pruned) => warnOfEach("A session could not be pruned", pruned))
