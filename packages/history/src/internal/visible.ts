import type { SessionEvent, VisibleEvent } from "effect-duplex/protocol"

/** The fields without which a record tells a fold nothing. Any other that is hidden is missing from the result too. */
const needed: { readonly [Type in SessionEvent["type"]]?: ReadonlyArray<keyof SessionEvent<Type>> } = {
  "audio.output": ["chunk"],
  "audio.interrupted": ["streamId"],
  "playout.progress": ["streamId", "playedThroughSample"],
  "playout.range": ["streamId", "startSample", "endSample", "status"],
  "host.speech_started": ["streamId"],
  "message.input": ["text"],
  transcript: ["role", "text"],
  "transcript.delta": ["role", "delta"],
  "transcript.fragment": ["role", "text"],
  "tool.requested": ["call"]
}

/** Makes what a client was shown of a record fit for the folds, if enough of it is there. */
export const asRecord = (event: VisibleEvent): SessionEvent | undefined => {
  const fields: Readonly<Record<string, unknown>> = event
  if (needed[event.type]?.some((name) => fields[name] === undefined)) return undefined
  const lacksOutcome = event.type === "tool.completed" && event.outcome === undefined
  if (event.sessionTimeMs !== undefined && !lacksOutcome) return event as SessionEvent
  const outcome = fields.outcome ?? { type: "completed" }
  return { ...event, sessionTimeMs: event.sessionTimeMs ?? 0, outcome } as SessionEvent
}
