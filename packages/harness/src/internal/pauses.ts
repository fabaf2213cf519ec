import { Effect } from "effect"
import { until } from "#audio/time"
import type { Journal } from "./journal/Journal.ts"

/** The time since anything was said or done. It is negative while speech plays. */
export const quietMs = ({ activity, now, playout }: Journal["Service"]): number =>
  now() - Math.max(activity.lastAtMs, playout.speechEndsAtMs())

/** Whether it has been quiet for `ms`, with nothing owed and no tool call waiting for its answer. */
export const isQuiet = (journal: Journal["Service"], ms: number): boolean =>
  journal.activity.isIdle() && !journal.memory.hasOpenCalls() && quietMs(journal) >= ms

/** Waits for a pause in the last two minutes before a deadline, and gives that up five seconds before it. */
export const awaitPauseBefore = Effect.fnUntraced(function* (journal: Journal["Service"], inMs: number) {
  const windowMs = Math.min(120_000, inMs)
  yield* Effect.sleep(inMs - windowMs)
  yield* Effect.timeoutOption(until(Effect.sync(() => isQuiet(journal, 1000))), Math.max(windowMs - 5000, windowMs / 2))
})
