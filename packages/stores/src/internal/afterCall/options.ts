import { Effect, Predicate, Schema } from "effect"
import type { EventStore } from "#harness"
import { SessionId } from "effect-duplex/protocol"
import { checkCount, checkDuration, invalid } from "#protocol/checks"
import type { Options } from "../../AfterCall.ts"

/** A hook whose options have been checked, on its store. Durations are in milliseconds. */
export const checkHook = Effect.fnUntraced(function* <R>(
  options: Options<R>,
  { keepsNotes, notes, read }: EventStore["Service"]
) {
  const { closeTimeout, concurrency, maxAttempts, name, pollEvery, prices, run, sinceMs, timeout, ...rest } = options
  // A hook may be an object with state and methods of its own. A stray number or text is a misspelt option.
  const [unknown] = Object.entries(rest).find(([, value]) => !Predicate.isObjectKeyword(value)) ?? []
  if (unknown !== undefined) return yield* invalid(`An after-call hook has no option called ${unknown}`)
  if (!Schema.is(SessionId)(name)) return yield* invalid("A hook's name has 1 to 128 letters, digits, - or _")
  if (!Predicate.isFunction(run)) return yield* invalid("A hook's run must be a function")
  if (sinceMs !== undefined && !Number.isFinite(sinceMs)) return yield* invalid("sinceMs must be a number")
  if (prices !== undefined && !Predicate.isFunction(prices)) {
    return yield* invalid("prices must be a function, such as publishedPrices")
  }
  if (!keepsNotes) return yield* invalid("An after-call hook needs a store that keeps notes")
  const timeoutMs = yield* checkDuration("timeout", timeout ?? "1 minute")
  if (timeoutMs === Infinity) return yield* invalid("timeout must be finite: a crashed try is repeated after it")
  return {
    name,
    run: run.bind(options),
    prices,
    sinceMs,
    notes,
    read,
    timeoutMs,
    maxAttempts: yield* checkCount("maxAttempts", maxAttempts ?? 12, 1),
    concurrency: yield* checkCount("concurrency", concurrency ?? 4, 1),
    pollMs: yield* checkDuration("pollEvery", pollEvery ?? "30 seconds"),
    closeMs: yield* checkDuration("closeTimeout", closeTimeout ?? "10 seconds")
  }
})

export type Hook<R> = Effect.Success<ReturnType<typeof checkHook<R>>>
