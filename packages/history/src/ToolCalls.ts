/**
 * The state of each tool call, and of the background tasks that it started. Times are session times.
 */
import type { Schema } from "effect"
import type { ToolCall } from "effect-duplex/protocol"
import type { Fold } from "./Fold.ts"
import { makeToolCalls } from "./internal/toolCalls.ts"

/** What calls and tasks have in common. */
interface Work {
  readonly startedAtMs?: number
  readonly settledAtMs?: number
  /** The latest progress. */
  readonly update?: Schema.Json
  readonly result?: Schema.Json
  /** Why it failed, was denied or was cancelled. */
  readonly error?: string
  readonly code?: string
  /** Why the model was not told. */
  readonly deliveryError?: string
  /** Set if the log lacks its arguments or its outcome, as it does when words were paused. */
  readonly blanked?: boolean
}

export interface TaskState extends Work {
  readonly taskId: string
  readonly callId: string
  readonly status: "accepted" | "running" | "completed" | "failed" | "cancelled"
  readonly acceptedAtMs: number
}

export interface CallState extends ToolCall, Work {
  readonly status: "requested" | "awaiting_approval" | "running" | "completed" | "failed" | "denied" | "cancelled"
  readonly requestedAtMs: number
  /** When a person was asked. */
  readonly askedAtMs?: number
  /** The call that this one repeated while that was at work. */
  readonly repeats?: string
  /** The task that the call answered with, in place of a result. */
  readonly taskId?: string
  /** Whether the model has the outcome. */
  readonly delivered: boolean
}

export interface Snapshot {
  readonly calls: ReadonlyArray<CallState>
  readonly tasks: ReadonlyArray<TaskState>
}

export interface ToolCalls extends Fold<Snapshot> {
  /** Whether a call or a task is unsettled, or an outcome is still on its way to the model. */
  readonly isPending: () => boolean
}

export const make = (): ToolCalls => makeToolCalls(Infinity)
