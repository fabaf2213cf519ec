/**
 * Removes sensitive text from records before they are stored. The live session and its followers still see the
 * original.
 */
import { Effect, Layer } from "effect"
import { EventStore, type LogWriter, type Note } from "#harness"
import type { SessionEvent } from "effect-duplex/protocol"
import { acrossCuts } from "./internal/redaction/cuts.ts"
import { acrossEscapes } from "./internal/redaction/json.ts"
import { redactRecord } from "./internal/redaction/record.ts"
import { apply, attempt, redactingWriter, textRedactions } from "./internal/redaction/writer.ts"

/** Any record but audio. To keep that out, use `audioRetention`. */
export type Redactable = Exclude<SessionEvent, { readonly type: "audio.input" | "audio.output" }>

/**
 * Takes a copy of a record, and returns a valid record of the same type. If it throws, the session ends and the record
 * is not written.
 */
export type Redact = (event: Redactable) => Redactable

/** A redaction takes records, so it is shown a note as the outcome of a task that has the note's name. */
const redactNote = (redact: Redact, sessionId: string, note: Note): Note => {
  const { error, name, value } = note
  const place = { id: `${sessionId}:${name}`, sessionId, sequence: 1, recordedAtMs: 0, sessionTimeMs: 0 }
  const task = { ...place, taskId: name, callId: name }
  return {
    ...note,
    ...(value !== undefined && { value: apply(redact, { ...task, type: "task.completed", result: value }).result }),
    ...(error !== undefined && { error: apply(redact, { ...task, type: "task.failed", code: "failed", error }).error })
  }
}

/** For a session's `wrapWriter`: only that session's log passes through `redact`. */
export const writer =
  (redact: Redact) =>
  (inner: LogWriter): LogWriter =>
    redactingWriter(redact, inner)

/** Wraps the provided store so that logs and notes pass through `redact`. Changed records are marked as `redacted`. */
export const layer = (redact: Redact): Layer.Layer<EventStore, never, EventStore> => {
  const guarded = writer(redact)
  return Layer.effect(
    EventStore,
    EventStore.useSync((store) => ({
      ...store,
      create: (sessionId) => Effect.map(store.create(sessionId), guarded),
      takeOver: (sessionId, options) => Effect.map(store.takeOver(sessionId, options), guarded),
      notes: {
        ...store.notes,
        write: (sessionId, note) =>
          Effect.flatMap(
            attempt(() => redactNote(redact, sessionId, note)),
            (redacted) => store.notes.write(sessionId, redacted)
          )
      }
    }))
  )
}

/**
 * A redaction that passes every string of a record through `replace`, and the keys and numbers of its JSON too. Only
 * the ids and names that a log needs are kept. Deltas are emptied, since a secret may be split between them, and the
 * settled transcript has it all.
 */
export const text = (replace: (text: string) => string): Redact => {
  const replaceAll = acrossCuts(acrossEscapes(replace))
  const redact: Redact = (event) => {
    const redacted = redactRecord(event, replaceAll)
    return redacted.type === "transcript.delta" ? { ...redacted, delta: "" } : redacted
  }
  textRedactions.add(redact)
  return redact
}
