/**
 * Running a redaction on one record.
 */
import { Equal, Result, Struct } from "effect"
import { LogFormat, type SessionEvent } from "effect-duplex/protocol"
import type { Note } from "#history/search/model"
import { redactStart } from "./metadata.ts"

/** Any record but audio. */
export type Redactable = Exclude<SessionEvent, { readonly type: "audio.input" | "audio.output" }>

/**
 * Takes a copy of a record, and returns a valid record of the same type. If it throws, the session ends and the record
 * is not written.
 */
export type Redact = (event: Redactable) => Redactable

const envelope = ["id", "sessionId", "sequence", "recordedAtMs", "sessionTimeMs", "type"] as const

const checked = <A extends Redactable>(record: A): A =>
  Result.getOrThrow(Result.map(LogFormat.decode(JSON.parse(JSON.stringify(record))), () => record))

/** What `redact` makes of a copy of a record. It throws if that is not valid. */
export const apply = <A extends Redactable>(redact: Redact, event: A): A => {
  // The type is the given one, and the rest is checked.
  const changed = {
    ...redact(structuredClone(event)),
    ...Struct.pick<Redactable, typeof envelope>(event, envelope)
  } as A
  return Equal.equals(changed, event) ? event : checked({ ...changed, redacted: true })
}

/** The same, keeping what an erase needs of a log's first record. */
export const applyToStored = (redact: Redact, event: Redactable): Redactable =>
  event.type === "session.started" ? redactStart(event, (started) => apply(redact, started)) : apply(redact, event)

/** A redaction takes records, so it is shown a note as the outcome of a task that has the note's name. */
export const applyToNote = (redact: Redact, sessionId: string, note: Note): Note => {
  const { error, name, value } = note
  const place = { id: `${sessionId}:${name}`, sessionId, sequence: 1, recordedAtMs: 0, sessionTimeMs: 0 }
  const task = { ...place, taskId: name, callId: name }
  return {
    ...note,
    ...(value !== undefined && { value: apply(redact, { ...task, type: "task.completed", result: value }).result }),
    ...(error !== undefined && { error: apply(redact, { ...task, type: "task.failed", code: "failed", error }).error })
  }
}
