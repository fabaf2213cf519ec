import { Effect, Struct } from "effect"
import type { Session, Tool } from "effect-duplex"
import { type Cost, Fold, Report } from "effect-duplex/history"
import type { EventReplayUnavailable, RecordingError, SessionEvent } from "effect-duplex/protocol"
import { isHostStream } from "#protocol/hostStreams"
import { publishedPrices } from "../publishedPrices.ts"
import type { Survey } from "./survey.ts"

/** What replays and shadow runs take. Only the `tools` and the `policy` that are given here run. */
export interface RerunOptions<Tools, R> extends Session.Options<Tools, R> {
  /** Default `realtime`. */
  readonly pace?: "realtime" | "instant" | undefined
  /** Default `publishedPrices`. */
  readonly prices?: Cost.Prices | undefined
  /** Runs beside the new session, for instance to show its events. */
  readonly observe?: ((session: Session.Session) => Effect.Effect<unknown, unknown>) | undefined
}

export type RerunError = RecordingError | Session.StartError | EventReplayUnavailable

/** The recorded settings, under those that are given. The metadata lets a copy be found, and erased, as its original is. */
export const sessionOptions = <Tools, R>(
  { started }: Survey,
  given: RerunOptions<Tools, R>,
  origin: "replayOf" | "shadowOf"
): Session.Options<Tools, R> => ({
  ...given,
  instructions: given.instructions ?? started.instructions,
  activeTools:
    given.activeTools ??
    started.activeTools?.filter((name) =>
      (given.tools as ReadonlyArray<Tool.Tool> | undefined)?.some((tool) => tool.name === name)
    ),
  outputModalities: given.outputModalities ?? started.outputModalities,
  metadata: {
    ...Struct.omit(started.metadata ?? {}, ["replayOf", "shadowOf"]),
    ...given.metadata,
    [origin]: started.sessionId
  }
})

/** The longest key that a session takes. What stands for a redacted number may be longer. */
const maxKeyLength = 256

/** A session refuses blank text, so this is sent where a redaction left none. */
const erased = "[redacted]"

/**
 * The action that repeats what the host did in a record, audio aside. Context from tools is skipped: they add it again.
 */
export const redoOf = (
  event: SessionEvent,
  { heldText }: Survey
): ((session: Session.Session) => Effect.Effect<unknown, Session.StartError>) | undefined => {
  if (event.type === "key.pressed") {
    const key = heldText.of(event.sequence) ?? event.key
    return key === ""
      ? undefined
      : (session) => session.record({ type: "key.pressed", key: key.slice(0, maxKeyLength) })
  }
  if (event.type === "message.input") {
    return (session) => (event.text.trim() === "" ? session.sendText(erased) : session.sendMessage(event.parts))
  }
  if (event.type === "assistant.turn.requested") return (session) => session.requestTurn()
  if (event.type === "agent.changed" && event.correlationId === undefined) {
    return (session) => Effect.ignore(session.handOff(event))
  }
  if (event.type !== "context.appended") return undefined
  if (event.correlationId !== undefined && !isHostStream(event.correlationId)) return undefined
  const { kind } = event
  const text = event.text || erased
  return (session) => (session.capabilities.supportsAsyncContext ? session.appendContext({ kind, text }) : Effect.void)
}

export const reportOn = (session: Session.Session, prices: Cost.Prices = publishedPrices) =>
  Fold.run(() => Report.make({ prices }), session.events())
