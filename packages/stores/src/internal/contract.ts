/**
 * What every store has to check and say, so that they all do it in the same words.
 */
import { Effect, Schema } from "effect"
import { type LogFormat, type SessionEvent, SessionId, StoreError } from "effect-duplex/protocol"
import { isAudible } from "#history/audible"

export const storeError = (_tag: StoreError["reason"]["_tag"], message: string, cause?: unknown) =>
  new StoreError({ reason: { _tag }, message, ...(cause !== undefined && { cause }) })

/** Puts what an error means for the user before its own message. */
export const unavailableAs = (meaning: string) => (error: StoreError) =>
  storeError("Unavailable", `${meaning}. ${error.message}`, error.cause)

/** Logs a warning with a fixed text. What varies, and may be personal, goes in the annotations. */
export const warn = (text: string, { message }: { readonly message: string }, annotations?: object) =>
  Effect.annotateLogs(Effect.logWarning(text), { ...annotations, cause: message })

/** `warn` for the first error alone. */
export const warnOnce = (text: string, annotations?: object) => {
  let errors = 0
  return (error: StoreError) => (errors++ === 0 ? warn(text, error, annotations) : Effect.void)
}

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

export const notEnded = (sessionId: string) => storeError("NotEnded", `The session ${sessionId} has not ended`)

export const writerAlive = (sessionId: string) => storeError("WriterAlive", `The session ${sessionId} is live`)

/** A record as it would have been stored with `metadata` retention. */
export const stripped = (event: SessionEvent): LogFormat.StoredEvent => {
  if (event.type === "unknown") return event.record as unknown as LogFormat.StoredEvent
  if (event.type === "session.started") return { ...event, audioRetention: "metadata" }
  if (event.type !== "audio.input" && event.type !== "audio.output") return event
  const { data: _, lost: __, ...chunk } = event.chunk
  return { ...event, chunk: { ...chunk, audible: isAudible(event.chunk) } }
}
