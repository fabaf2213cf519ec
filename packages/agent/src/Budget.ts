/**
 * Limits on what one call may use. Each ends the session with its own reason, and a `SessionError`.
 */
import { Cause, type Duration, Effect, Stream } from "effect"
import type { Cost } from "effect-duplex/history"
import { messageOf } from "#common/text"
import type { Session } from "#harness"
import { makeUsage, spentOn } from "#history/usage"
import { checkCount, checkDuration, checkKeys, invalid, sessionError } from "#protocol/checks"
import { attacher } from "./internal/attacher.ts"
import * as Plugin from "./Plugin.ts"

export interface Options {
  /** The session ends as `token_budget_exceeded` once it has used more tokens than this. */
  readonly maxTokens?: number | undefined
  /**
   * The session ends as `cost_budget_exceeded` once it has cost more than this, or as `cost_unknown` if some usage has
   * no price.
   */
  readonly maxCostUsd?: number | undefined
  /** Default: the published prices. */
  readonly prices?: Cost.Prices | undefined
  /** With nothing said, played, worked on or owed for this long, the end is `idle_timeout`. */
  readonly idleTimeout?: Duration.Input | undefined
}

/** The price list takes a while to load, and few agents need it. */
let published: Cost.Prices | undefined
const loadPublished = Effect.suspend(() =>
  published === undefined
    ? Effect.promise(async () => (published = (await import("#history/publishedPrices")).publishedPrices))
    : Effect.succeed(published)
)

const checked = Effect.fnUntraced(function* (options: Options) {
  yield* checkKeys(options, ["maxTokens", "maxCostUsd", "prices", "idleTimeout"])
  const { idleTimeout = Infinity, maxCostUsd = Infinity, maxTokens = Infinity } = options
  if (!(maxCostUsd >= 0)) return yield* invalid("maxCostUsd must be a number from 0")
  return {
    maxCostUsd,
    maxTokens: yield* checkCount("maxTokens", maxTokens, 0),
    idleMs: yield* checkDuration("idleTimeout", idleTimeout)
  }
})

const stop = (session: Session.Session, reason: string, message: string) =>
  Effect.ignore(session.close(reason, { error: sessionError("LimitExceeded", message) }))

const meter = Effect.fnUntraced(
  function* (session: Session.Session, maxTokens: number, maxCostUsd: number, given: Cost.Prices | undefined) {
    const prices = maxCostUsd < Infinity ? (given ?? (yield* loadPublished)) : undefined
    const usage = makeUsage(prices)
    yield* Stream.runForEach(session.events({ unstored: true }), (event) => {
      if (event.type !== "usage" && event.type !== "usage.duration") return Effect.void
      usage.add(event)
      const lines = usage.snapshot()
      const tokens = lines.reduce((sum, line) => sum + line.totalTokens, 0)
      if (tokens > maxTokens) {
        return stop(session, "token_budget_exceeded", `The call used ${tokens} tokens, and its budget is ${maxTokens}`)
      }
      if (prices === undefined) return Effect.void
      const { unpriced, usd: cost } = spentOn(lines, prices)
      if (cost === null) {
        return stop(session, "cost_unknown", `The call has a budget, and there is no price for ${unpriced}`)
      }
      return cost > maxCostUsd
        ? stop(session, "cost_budget_exceeded", `The call cost $${cost.toFixed(4)}, and its budget is $${maxCostUsd}`)
        : Effect.void
    })
  },
  // A call must not go on unmetered. Closing one that has ended does nothing.
  (metering, session) =>
    Effect.catchCause(metering, (cause) => {
      const why = messageOf(Cause.squash(cause))
      return stop(session, "budget_failed", `The call has a budget, and its usage could not be read: ${why}`)
    })
)

const watch = Effect.fnUntraced(function* (options: Options, session: Session.Session, { fork }: Plugin.Context) {
  const { idleMs, maxCostUsd, maxTokens } = yield* checked(options)
  if (Math.min(maxTokens, maxCostUsd) < Infinity) fork(meter(session, maxTokens, maxCostUsd, options.prices))

  // A connection, an answer and last words each have a deadline of their own, and a caller who waits for one is not idle.
  const idle = session.control.waitUntil(({ answerDueAtMs, idleSinceMs, isConnected, isEnding }) =>
    !isConnected || isEnding || answerDueAtMs < Infinity ? Infinity : idleSinceMs + idleMs
  )
  if (idleMs < Infinity) {
    const message = `Nothing happened for ${idleMs} ms (idleTimeout)`
    // Every call has this, and it cannot fail, so it does without what `fork` keeps to supervise it.
    yield* Effect.forkScoped(Effect.andThen(idle, () => stop(session, "idle_timeout", message)))
  }
})

/** Holds each call to a budget. A resumed call's earlier usage counts. */
export const make = (options: Options = {}): Plugin.Plugin =>
  Plugin.make("budget", { sideEffects: false, check: checked(options), attach: (...given) => watch(options, ...given) })

/** Attaches it to one session, for the scope. */
export const attach = attacher(make)
