/**
 * What every store has to check and say, so that they all do it in the same words.
 */
import { Effect, Order, Schema } from "effect"
import type { HookStart, SessionSummary } from "#harness"
import { type LogFormat, type SessionEvent, SessionId, StoreError } from "effect-duplex/protocol"
import { isAudible } from "#history/audible"
import { isFailure } from "#history/failed"

export const storeError = (_tag: StoreError["reason"]["_tag"], message: string, cause?: unknown) =>
  new StoreError({ reason: { _tag }, message, ...(cause !== undefined && { cause }) })

export const isSessionId = Schema.is(SessionId)

export const checkId = (sessionId: string): Effect.Effect<void, StoreError> =>
  isSessionId(sessionId)
    ? Effect.void
    : Effect.fail(storeError("InvalidId", "A session id has 1 to 128 letters, digits, hyphens or underscores"))

export const alreadyExists = (sessionId: string) =>
  storeError("AlreadyExists", `The session ${sessionId} already exists`)
export const notFound = (sessionId: string) => storeError("NotFound", `There is no session ${sessionId}`)
export const ended = (sessionId: string) => storeError("Ended", `The session ${sessionId} has ended`)
export const takenOver = (sessionId: string) =>
  storeError("TakenOver", `This writer no longer owns the session ${sessionId}`)

/** The part of `batch` that continues a log which ends at `lastSequence`. A repeat is passed over; a gap is refused. */
export const unwritten = <Numbered extends { readonly sequence: number }>(
  batch: ReadonlyArray<Numbered>,
  lastSequence: number
): ReadonlyArray<Numbered> | StoreError => {
  const repeated = lastSequence + 1 - (batch[0]?.sequence ?? Infinity)
  const fresh = repeated > 0 ? batch.slice(repeated) : batch
  return fresh.every((event, index) => event.sequence === lastSequence + 1 + index)
    ? fresh
    : storeError("OutOfOrder", `The batch does not continue the log, which ends at ${lastSequence}`)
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

export const notEnded = (sessionId: string) => storeError("NotEnded", `The session ${sessionId} has not ended`)

export const writerAlive = (sessionId: string) => storeError("WriterAlive", `The session ${sessionId} is live`)

/** The default `maxDuration`. */
const longestCallMs = 48 * 3_600_000

/** The start of a hook that has none stored. One that has left notes was at work by the oldest call that has one. */
export const startFrom = (proposed: HookStart, oldestNotedMs: number): HookStart =>
  oldestNotedMs >= proposed.endedSinceMs
    ? proposed
    : { endedSinceMs: oldestNotedMs, startedSinceMs: Math.min(proposed.startedSinceMs, oldestNotedMs - longestCallMs) }

/** A record as it would have been stored with `metadata` retention. */
export const stripped = (event: SessionEvent): LogFormat.StoredEvent => {
  if (event.type === "unknown") return event.record as unknown as LogFormat.StoredEvent
  if (event.type === "session.started") return { ...event, audioRetention: "metadata" }
  if (event.type !== "audio.input" && event.type !== "audio.output") return event
  const { data: _, ...chunk } = event.chunk
  return { ...event, chunk: { ...chunk, audible: isAudible(event.chunk) } }
}
