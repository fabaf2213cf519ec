import { Cause, Effect, Struct } from "effect"
import { Agent, type Session } from "effect-duplex"
import { type Cost, Fold, Report } from "effect-duplex/history"
import type { EventReplayUnavailable, RecordingError, SessionEvent } from "effect-duplex/protocol"
import { runHook } from "#common/hook"
import { messageOf } from "#common/text"
import { phoneCallerIn } from "#history/phoneCaller"
import { isHostStream } from "#protocol/hostStreams"
import { publishedPrices } from "#history/publishedPrices"
import { copyTools } from "./copyTools.ts"
import { erased } from "./lines.ts"
import type { Survey } from "./survey.ts"

/** What replays and shadow runs take: an agent, and how to run it. */
export interface RerunOptions extends Agent.Any {
  readonly id?: string | undefined
  /**
   * With `false`, tools answer from the recording, and of the agent's code only `forCall` and the plugins that have no
   * side effects run. Default true.
   */
  readonly liveTools?: boolean | undefined
  /** Default `realtime`. */
  readonly pace?: "realtime" | "instant" | undefined
  /** Default `publishedPrices`. */
  readonly prices?: Cost.Prices | undefined
  /** Runs beside the new session, for instance to show its events. */
  readonly observe?: ((session: Session.Session) => Effect.Effect<unknown, unknown>) | undefined
}

export type RerunError = RecordingError | Session.StartError | EventReplayUnavailable

/** The metadata of a copy, by which it is found, and erased, as its original is. */
export const copyMetadata = ({ started }: Survey, given: object | undefined, origin: "replayOf" | "shadowOf") => ({
  ...Struct.omit(started.metadata ?? {}, ["replayOf", "shadowOf"]),
  ...given,
  [origin]: started.sessionId
})

/** Starts the copy of a recorded call. The recorded settings stand in for those that the agent leaves out. */
export const startCopy = Effect.fnUntraced(function* (
  facts: Survey,
  options: RerunOptions,
  origin: "replayOf" | "shadowOf"
) {
  const { started } = facts
  const { afterCall: _, forCall, id, liveTools = true, observe: _o, pace, prices: _p, ...given } = options
  // Of other calls, the log does not have the request that `forCall` was given.
  const caller = phoneCallerIn(started.metadata)
  const warn = (why: unknown) =>
    Effect.logWarning(`The copy of ${started.sessionId} goes without forCall, which failed: ${messageOf(why)}`)
  const ask: Agent.Any["forCall"] = (asked) =>
    runHook((context) => forCall?.(asked, context)).pipe(
      Effect.catchCause((cause) => Effect.as(warn(Cause.squash(cause)), undefined))
    )
  const own = { ...given, forCall: caller && ask }
  const agent = Agent.adjust((liveTools ? own : Agent.withoutHooks(own)) as Agent.Agent, (chosen) => {
    const { policy, tools } = copyTools(facts, chosen, {
      // Also those that have side effects, which `chosen` may have lost.
      plugins: [...(given.plugins ?? []), ...(chosen.plugins ?? [])],
      isReplay: origin === "replayOf",
      liveTools,
      pace
    })
    return {
      ...chosen,
      tools,
      policy,
      instructions: chosen.instructions ?? started.instructions,
      activeTools:
        chosen.activeTools ?? started.activeTools?.filter((name) => tools?.some((tool) => tool.name === name)),
      outputModalities: chosen.outputModalities ?? started.outputModalities,
      metadata: copyMetadata(facts, chosen.metadata, origin),
      // The caller's latest call may be this very recording.
      earlierSessionId: given.earlierSessionId,
      // The recording has the greeting, and for a replay all else that plugins and hooks did.
      onStarted: undefined,
      ...(origin === "replayOf" && { plugins: undefined, onSession: undefined })
    }
  })
  return yield* Agent.answer(agent, { via: "phone", parameters: {}, ...caller }, { id })
})

/** The longest key that a session takes. What stands for a redacted number may be longer. */
const maxKeyLength = 256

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
