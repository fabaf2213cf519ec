import { isFailure } from "#history/failed"

const limits = new Set([
  "cost_budget_exceeded",
  "cost_unknown",
  "idle_timeout",
  "max_duration_reached",
  "token_budget_exceeded"
])

/** Whether the call ran into a limit, and so still has a model that can speak. */
export const isLimit = (reason: string): boolean => limits.has(reason)

/** Whether a call has ended with no goodbye, so that the caller is owed an apology. */
export const isUnexpected = (end: { reason: string; by?: string; error?: unknown }): boolean =>
  end.error !== undefined ||
  end.by === "harness" ||
  isFailure(end.reason) ||
  isLimit(end.reason) ||
  ["guardrail_tripped", "unsupported_format"].includes(end.reason)
