/**
 * Limits on what one call may use. Each ends the session with its own reason, and a `SessionError`.
 */
import { Cause, type Duration, Effect, type Scope, Stream } from "effect"
import type { Cost } from "effect-duplex/history"
import type { SessionError } from "effect-duplex/protocol"
import { messageOf } from "#common/text"
import { makeUsage, spentOn } from "#history/usage"
import { invalid, sessionError } from "./internal/base/errors.ts"
import { checkCount, checkDuration } from "./internal/base/limits.ts"
import type { Session } from "./Session.ts"

export interface Options {
  /** The session ends as `token_budget_exceeded` once it has used more tokens than this. */
  readonly maxTokens?: number | undefined
  /**
   * The session ends as `cost_budget_exceeded` once it has cost more than this, or as `cost_unknown` if some usage has
   * no price.
   */
  readonly maxCostUsd?: number | undefined
  /** Needed with `maxCostUsd`. */
  readonly prices?: Cost.Prices | undefined
  /** With nothing said, played, worked on or owed for this long, the end is `idle_timeout`. */
  readonly idleTimeout?: Duration.Input | undefined
}

/** Holds a session to a budget, for the scope. A resumed session's earlier usage counts. */
export const attach = Effect.fnUntraced(function* (
  session: Session,
  options: Options
): Effect.fn.Return<void, SessionError, Scope.Scope> {
  const { maxCostUsd, prices } = options
  const maxTokens = yield* checkCount("maxTokens", options.maxTokens ?? Infinity, 0)
  const idleMs = yield* checkDuration("idleTimeout", options.idleTimeout ?? Infinity)
  if (maxCostUsd !== undefined && !(maxCostUsd >= 0 && prices !== undefined)) {
    return yield* invalid("maxCostUsd must be a number from 0, and needs prices")
  }
  const usage = makeUsage(prices)
  const stop = (reason: string, message: string) =>
    session.close(reason, { error: sessionError("LimitExceeded", message) })

  const check = Effect.suspend(() => {
    const lines = usage.snapshot()
    const tokens = lines.reduce((sum, line) => sum + line.totalTokens, 0)
    if (tokens > maxTokens) {
      return stop("token_budget_exceeded", `The call used ${tokens} tokens, and its budget is ${maxTokens}`)
    }
    if (maxCostUsd === undefined) return Effect.void
    const { unpriced, usd: cost } = spentOn(lines, prices)
    if (cost === null) return stop("cost_unknown", `The call has a budget, and there is no price for ${unpriced}`)
    return cost > maxCostUsd
      ? stop("cost_budget_exceeded", `The call cost $${cost.toFixed(4)}, and its budget is $${maxCostUsd}`)
      : Effect.void
  })

  const spending = Stream.runForEach(session.events({ audio: false }), (event) =>
    event.type === "usage" || event.type === "usage.duration"
      ? Effect.andThen(
          Effect.sync(() => usage.add(event)),
          check
        )
      : Effect.void
  ).pipe(
    // A call must not go on unmetered. Closing one that has ended does nothing.
    Effect.catchCause((cause) =>
      stop("budget_failed", `The call has a budget, and its usage could not be read: ${messageOf(Cause.squash(cause))}`)
    )
  )

  const idling = Effect.gen(function* () {
    if (idleMs === Infinity) return yield* Effect.never
    const { ending, floor, journal } = session["~parts"]
    const { state } = journal
    // Each of these has a deadline of its own, and a caller who waits for one is not idle.
    const isAwaited = () => !state.agent.isConnected || state.turns.dueAtMs() < Infinity || ending.failing !== undefined
    yield* journal.waitUntil(() => (isAwaited() ? Infinity : Math.max(state.idleSinceMs(), floor.keyedAtMs) + idleMs))
    return yield* stop("idle_timeout", `Nothing happened for ${idleMs} ms (idleTimeout)`)
  })
  const isMetered = maxTokens < Infinity || maxCostUsd !== undefined
  yield* Effect.forkScoped(Effect.ignore(Effect.raceFirst(isMetered ? spending : session.awaitEnd, idling)), {
    startImmediately: true
  })
})
