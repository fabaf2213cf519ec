import type { SessionEvent } from "effect-duplex/protocol"
import { phoneTextOf } from "./phoneText.ts"

/** A turn in the life of a call that is not part of the conversation. */
export interface Milestone {
  readonly atMs: number
  /** Set for an `outage`, in which no server had the call. */
  readonly untilMs?: number
  readonly type: string
  /** For people. */
  readonly text: string
}

const problems: Readonly<Record<string, string>> = {
  stalled: "The answer stalled",
  failed: "The answer failed",
  no_sound: "The answer had no sound",
  tool_loop: "The model only called tools"
}

const steps: Readonly<Record<string, string>> = {
  ask: "asked again",
  reconnect: "asked on a new connection",
  fallback: "asked the next provider"
}

const textOf = (event: SessionEvent): string | undefined => {
  switch (event.type) {
    case "agent.changed":
      return `Handed off${event.agent === undefined ? "" : ` to ${event.agent}`}${event.tools === undefined ? "" : `, with the tools: ${event.tools.join(", ") || "none"}`}`
    case "guardrail.tripped":
      return `The guardrail ${event.name} ${event.action === "end" ? "ended the call" : "steered the agent"}: ${event.reason}`
    case "plugin.failed":
      return `The plugin ${event.name} failed${event.action === "skip" ? ", and was left out" : ""}: ${event.error}`
    case "provider.reconnecting":
      return `Reconnecting, attempt ${event.attempt}: ${event.reason}`
    case "turn.retried":
      return `${problems[event.problem] ?? "No answer came"}, try ${event.attempt}: ${steps[event.step] ?? event.step}`
    case "session.suspended":
      return `Suspended: ${event.reason}`
    case "session.resumed":
      return "Resumed"
    case "recording.paused":
      return `Recording of ${event.words ? "audio and words" : "audio"} paused (${event.name})${event.discards ? ", and what had been recorded was deleted" : ""}`
    case "recording.resumed":
      return `The pause in the recording was lifted (${event.name})`
    case "caller.prompted":
      return `The caller is silent, prompt ${event.attempt}`
    case "key.pressed":
      return `The caller pressed ${event.key}`
    case "phone.connected":
    case "phone.requested":
    case "phone.settled":
      return phoneTextOf(event)
    default:
      return undefined
  }
}

export const milestoneOf = (event: SessionEvent): Milestone | undefined => {
  const text = textOf(event)
  return text === undefined ? undefined : { atMs: event.sessionTimeMs, type: event.type, text }
}

/** The time before a resume in which nothing was recorded, if a caller would notice it. */
export const outageOf = (atMs: number, untilMs: number): ReadonlyArray<Milestone> =>
  untilMs - atMs < 1000
    ? []
    : [{ atMs, untilMs, type: "outage", text: `No server had the call for ${((untilMs - atMs) / 1000).toFixed(1)} s` }]
