/**
 * Calls over time. Their number and their failures come from the store's query. The rest is in their logs, of which each
 * request reads a few more, spread evenly over the period.
 */
import { Effect, Semaphore, Stream } from "effect"
import { EventStore, type SessionSummary } from "effect-duplex"
import { type Cost, Fold, Latency, Report } from "effect-duplex/history"
import type { SessionEvent } from "effect-duplex/protocol"
import { stopwatch } from "#audio/time"
import { Recent } from "#common/recent"
import { textBytesOf } from "#common/text"
import { sessionError } from "#protocol/checks"
import { maxCounted } from "./finding.ts"

export type Overview = Effect.Success<ReturnType<Effect.Success<ReturnType<typeof makeOverview>>>>
export type Figures = Overview["whole"]

/** Logs that one overview reads. */
const maxRead = 1000

const readForMs = 400

/** Every operator's overview waits for the log that is being read, so one that is huge or slow is left out. */
const maxMsForOne = 2000
const maxTextBytesOfOne = 64 * 1024 * 1024

const measuredOf = ({ costUsd, deadAir, latenciesMs }: Report.Report) => ({
  costUsd,
  latenciesMs: latenciesMs.slice(0, 200),
  deadAirMs: deadAir.reduce((sum, { ms }) => sum + ms, 0)
})

const mean = (values: ReadonlyArray<number>) =>
  values.length === 0 ? null : values.reduce((sum, value) => sum + value, 0) / values.length

/** A pseudo-random rank that decides which calls are sampled. A call keeps its rank as more calls come. */
const sampleRankOf = ({ startedAtMs = 0 }: SessionSummary) => Math.imul(startedAtMs % 2 ** 31, 0x9e_37_79_b1)

const bounded = <E>(events: Stream.Stream<SessionEvent, E>) => {
  let bytes = 0
  const fits = (event: SessionEvent) => (bytes += "chunk" in event ? 0 : textBytesOf(event)) <= maxTextBytesOfOne
  return Stream.mapArrayEffect(events, (batch) =>
    batch.every(fits) ? Effect.succeed(batch) : Effect.fail(sessionError("LimitExceeded", "The log is too large"))
  )
}

export const makeOverview = Effect.fnUntraced(function* (prices: Cost.Prices) {
  const store = yield* EventStore
  /** It holds only numbers. A log that cannot be read has `null`. */
  const measured = new Recent<string, ReturnType<typeof measuredOf> | null>(maxCounted)
  const keyOf = ({ sessionId, startedAtMs }: SessionSummary) => `${sessionId} ${startedAtMs}`

  const measure = (call: SessionSummary) =>
    Fold.run(() => Report.make({ prices }), bounded(store.read(call.sessionId, { pcm: false }))).pipe(
      Effect.map(measuredOf),
      Effect.catchIf(
        ({ reason }) => reason._tag !== "Unavailable",
        () => Effect.succeed(null)
      ),
      Effect.catchDefect(() => Effect.succeed(null)),
      Effect.timeoutOrElse({ duration: maxMsForOne, orElse: () => Effect.succeed(null) }),
      Effect.map((found) => measured.set(keyOf(call), found))
    )

  const figuresOf = (calls: ReadonlyArray<SessionSummary>) => {
    const read = calls.flatMap((call) => measured.get(keyOf(call)) ?? [])
    const latency = Latency.percentiles(read.flatMap(({ latenciesMs }) => latenciesMs))
    return {
      calls: calls.length,
      failed: calls.filter(({ failed }) => failed).length,
      /** How many of the calls the figures below are from. */
      read: read.length,
      latencyMs: latency?.p50 ?? null,
      slowLatencyMs: latency?.p95 ?? null,
      /** For each call, on average. */
      deadAirMs: mean(read.map(({ deadAirMs }) => deadAirMs)),
      costUsd: mean(read.flatMap(({ costUsd }) => costUsd ?? []))
    }
  }

  /** `edges` are where each step starts, and where the last ends. The page gives them, since it knows its time zone. */
  return Effect.fnUntraced(function* (calls: ReadonlyArray<SessionSummary>, edges: ReadonlyArray<number>) {
    const steps = edges.slice(0, -1).map((startMs, at) => ({
      startMs,
      calls: calls.filter(({ startedAtMs = 0 }) => startedAtMs >= startMs && startedAtMs < (edges[at + 1] ?? 0))
    }))
    const unread = steps
      .flatMap((step) =>
        step.calls
          .filter(({ endReason }) => endReason !== undefined)
          .toSorted((a, b) => sampleRankOf(a) - sampleRankOf(b))
          .map((call, turn) => ({ call, turn }))
      )
      .sort((a, b) => a.turn - b.turn)
      .slice(0, maxRead)
      .filter(({ call }) => !measured.has(keyOf(call)))
    const elapsedMs = yield* stopwatch
    for (let next; elapsedMs() < readForMs && (next = unread.shift()) !== undefined;) yield* measure(next.call)
    return {
      whole: figuresOf(steps.flatMap((step) => step.calls)),
      steps: steps.map((step) => ({ startMs: step.startMs, ...figuresOf(step.calls) })),
      /** Whether asking again would read more. */
      isReading: unread.length > 0
    }
  }, Semaphore.makeUnsafe(1).withPermits(1))
})
