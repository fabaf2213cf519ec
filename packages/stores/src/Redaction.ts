/**
 * Removes sensitive text from records before they are stored, and silences it in the audio. The live session and its followers still see the
 * original.
 */
import { Effect, Layer } from "effect"
import { EventStore, type LogWriter } from "#harness"
import { applyToNote, type Redact, type Redactable } from "#redaction/apply"
import { acrossCuts } from "#redaction/cuts"
import { acrossEscapes } from "#redaction/json"
import { redactRecord } from "#redaction/record"
import { acrossSpelling } from "#redaction/spelt"
import { attempt, redactingWriter, textRedactions } from "./internal/redaction/writer.ts"

export type { Redact, Redactable }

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
            attempt(() => applyToNote(redact, sessionId, note)),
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
  const replaceAll = acrossCuts(acrossEscapes(acrossSpelling(replace)))
  const redact: Redact = (event) => {
    const redacted = redactRecord(event, replaceAll)
    return redacted.type === "transcript.delta" ? { ...redacted, delta: "" } : redacted
  }
  textRedactions.add(redact)
  return redact
}
