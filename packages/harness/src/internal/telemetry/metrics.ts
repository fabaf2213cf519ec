import { Metric } from "effect"

const counter = (name: string, description: string) => Metric.counter(name, { description, incremental: true })

export const sessionsActive = Metric.gauge("duplex_sessions_active", { description: "Sessions that are live" })

export const toolCalls = counter("duplex_tool_calls_total", "Tool calls, by tool and outcome")

export const interruptions = counter("duplex_interruptions_total", "Times that the agent's speech was cut off")

export const reconnects = counter("duplex_reconnects_total", "Tries at a new connection to a provider")

export const turnRetries = counter("duplex_turn_retries_total", "New tries at an owed answer, by problem and step")

const tokens = counter("duplex_tokens_total", "Tokens, by direction")
export const inputTokens = Metric.withAttributes(tokens, { direction: "input" })
export const outputTokens = Metric.withAttributes(tokens, { direction: "output" })

export const responseLatency = Metric.histogram("duplex_response_latency_seconds", {
  description: "From the end of the caller's speech to the first audible answer",
  boundaries: [0.2, 0.4, 0.6, 0.8, 1, 1.5, 2, 3, 5, 10, Infinity]
})

export const storeLag = Metric.histogram("duplex_store_lag_seconds", {
  description: "From the first record of a batch until the store had it. Talk waits a second by design",
  boundaries: [0.01, 0.05, 0.15, 0.25, 0.5, 1, 2.5, 5, 10, Infinity]
})
