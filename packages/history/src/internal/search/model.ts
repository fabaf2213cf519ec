/**
 * What a store tells of its sessions, and how they are asked for.
 */
import { Order, type Schema } from "effect"
import { isFailure } from "../failed.ts"

export interface SessionSummary {
  readonly sessionId: string
  readonly provider?: string | undefined
  readonly startedAtMs?: number | undefined
  readonly durationMs?: number | undefined
  readonly audioRetention?: "full" | "metadata" | undefined
  /** Missing while the call is live, or if its process died. */
  readonly endReason?: string | undefined
  /** Why the log could not be summed up. One bad log does not hide the others. */
  readonly problem?: string | undefined
  /** Why an encrypted call's key cannot be had. It then has no `metadata` or `notes`. */
  readonly locked?: string | undefined
  /** Set if the call ended over a fault, its log is damaged, or an after-call hook has failed for good. */
  readonly failed?: boolean | undefined
  readonly metadata?: Schema.JsonObject | undefined
  /** What the after-call hooks returned, by name. */
  readonly notes?: Schema.JsonObject | undefined
  /** The names of the after-call hooks that have failed for good. */
  readonly failedNotes?: ReadonlyArray<string> | undefined
}

/** A session must meet every condition that is given. */
export interface SessionFilter {
  /** It started at or after `sinceMs`, and before `untilMs`. */
  readonly sinceMs?: number | undefined
  readonly untilMs?: number | undefined
  readonly endReason?: string | undefined
  readonly failed?: boolean | undefined
  /** Whether its summary has a `problem`. */
  readonly damaged?: boolean | undefined
  /** A provider, an agent that it was handed to, or a tool that the model called, at any time in the call. */
  readonly provider?: string | undefined
  readonly agent?: string | undefined
  readonly tool?: string | undefined
  /** Values by path, such as `{ "customer.id": 42 }`. They are compared as text, and a list matches by any item. */
  readonly metadata?: { readonly [path: string]: string | number | boolean } | undefined
  /** The same for notes, whose paths start with the hook's name. */
  readonly notes?: { readonly [path: string]: string | number | boolean } | undefined
  /** Text that one message or note holds, in any letter case. */
  readonly text?: string | undefined
  /** It is a replay or a shadow run of the session with this id. */
  readonly copyOf?: string | undefined
  /** Matches sessions that have ended, are not evals, replays or shadow runs, and have no finished note of this name. */
  readonly awaitsNote?: string | undefined
  /** For an erase: at least those calls that a filter on `metadata` could miss, such as the ones that 0.2.0 redacted. */
  readonly unclearMetadata?: true | undefined
}

export interface SessionQuery extends SessionFilter {
  readonly limit: number
  /** The `next` of the page before. */
  readonly after?: SessionPage["next"]
}

export interface SessionPage {
  readonly sessions: ReadonlyArray<SessionSummary>
  /** Missing on the last page. */
  readonly next?: { readonly startedAtMs: number; readonly sessionId: string } | undefined
}

/** How far an after-call hook has got with one session, and what it returned. */
export interface Note {
  readonly name: string
  /** 1 when it is first written, and one more with each write. */
  readonly version: number
  readonly attempts: number
  /** When the hook may be tried again. A finished note has none. */
  readonly dueAtMs?: number | undefined
  readonly value?: Schema.Json | undefined
  /** Why the last try failed. */
  readonly error?: string | undefined
  /** Set once the hook has used up its tries. */
  readonly failed?: boolean | undefined
}

type Edge = { readonly type: string; readonly recordedAtMs: number; readonly sessionTimeMs: number } & {
  readonly provider?: string
  readonly audioRetention?: "full" | "metadata" | undefined
  readonly metadata?: Schema.JsonObject | undefined
  readonly reason?: string
}

/** A session's summary, from its first and last records. */
export const summarize = (sessionId: string, first: Edge | undefined, last: Edge | undefined): SessionSummary => ({
  sessionId,
  provider: first?.provider,
  audioRetention: first?.audioRetention,
  startedAtMs: first?.recordedAtMs,
  durationMs: last?.sessionTimeMs,
  endReason: last?.type === "session.ended" ? last.reason : undefined,
  ...(last?.type === "session.ended" && isFailure(last.reason ?? "") && { failed: true }),
  ...(first?.metadata && { metadata: first.metadata })
})

export const newestFirst: Order.Order<SessionSummary> = Order.flip(
  Order.combine(
    Order.mapInput(Order.Number, (summary: SessionSummary) => summary.startedAtMs ?? 0),
    Order.mapInput(Order.String, (summary: SessionSummary) => summary.sessionId)
  )
)
