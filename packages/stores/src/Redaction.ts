/**
 * Keeps things out of the store. The live session, and whoever follows it, still has them.
 */
import { Effect, Equal, Layer, Predicate, Record, Result, Struct } from "effect"
import { EventStore, type LogWriter } from "effect-duplex"
import { LogFormat, type SessionEvent } from "effect-duplex/protocol"
import { storeError } from "./internal/contract.ts"

/** Any record but audio. To keep that out, use `audioRetention`. */
export type Redactable = Exclude<SessionEvent, { readonly type: "audio.input" | "audio.output" }>

/** It gets a copy, and must give a valid record of the same type. If it throws, the session ends and nothing is written. */
export type Redact = (event: Redactable) => Redactable

const envelope = ["id", "sessionId", "sequence", "recordedAtMs", "sessionTimeMs", "type"] as const

const apply = (redact: Redact, event: LogFormat.StoredEvent): LogFormat.StoredEvent => {
  if (event.type === "audio.input" || event.type === "audio.output") return event
  const changed = { ...redact(structuredClone(event)), ...Struct.pick(event, envelope) } as typeof event
  if (Equal.equals(changed, event)) return event
  return Result.getOrThrow(
    Result.map(LogFormat.decode(JSON.parse(JSON.stringify(changed))), () => ({ ...changed, redacted: true }))
  )
}

/** The store that it is given, behind `redact`. Records that this changes are marked as `redacted`. */
export const layer = (redact: Redact): Layer.Layer<EventStore, never, EventStore> => {
  const guarded = (writer: LogWriter): LogWriter => ({
    ...writer,
    append: (batch) =>
      Effect.flatMap(
        // The cause is left out, since it may quote what was to be hidden.
        Effect.try({
          try: () => batch.map((event) => apply(redact, event)),
          catch: () => storeError("Unavailable", "The redaction threw, or gave a record that is not valid")
        }),
        writer.append
      )
  })
  return Layer.effect(
    EventStore,
    EventStore.useSync((store) => ({
      ...store,
      create: (sessionId) => Effect.map(store.create(sessionId), guarded),
      takeOver: (sessionId, options) => Effect.map(store.takeOver(sessionId, options), guarded)
    }))
  )
}

const contentKeys = new Set([
  "text",
  "arguments",
  "result",
  "update",
  "error",
  "detail",
  "message",
  "metadata",
  "diagnostic",
  "guidance",
  "key"
])

/**
 * A redaction that passes what people, models and tools wrote through `replace`, numbers too. Deltas are emptied, since
 * a secret may be split between them, and the settled transcript has it all.
 */
export const text = (replace: (text: string) => string): Redact => {
  const walk = (value: unknown, isContent: boolean): unknown => {
    if (Array.isArray(value)) return value.map((item) => walk(item, isContent))
    if (Predicate.isObject(value)) {
      return Record.map(value as Record<string, unknown>, (item, key) => walk(item, isContent || contentKeys.has(key)))
    }
    if (!isContent || !(Predicate.isString(value) || Predicate.isNumber(value))) return value
    const replaced = replace(String(value))
    return replaced === String(value) ? value : replaced
  }
  return (event) => {
    if (event.type === "transcript.delta") return { ...event, delta: "" }
    // The tools' schemas are the host's own, and may have any of those keys.
    if (event.type === "session.started") {
      return { ...event, ...(event.metadata && { metadata: walk(event.metadata, true) as typeof event.metadata }) }
    }
    const redacted = walk(event, false) as Redactable
    return "reason" in redacted ? { ...redacted, reason: replace(redacted.reason) } : redacted
  }
}
