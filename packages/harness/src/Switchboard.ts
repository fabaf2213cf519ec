import { Context, Effect, Layer, Schema, Stream } from "effect"
import type {
  EventReplayUnavailable,
  JournalError,
  ProviderError,
  SessionError,
  SessionEvent,
  StoreError
} from "effect-duplex/protocol"
import { Harness } from "./Harness.ts"
import { checker, sessionError } from "#protocol/checks"
import type { EventsOptions, Session } from "./model/session.ts"

const { Literal, Literals, String, Struct, optional } = Schema

/** What can be done to a live call from outside the code that started it. */
export const SessionCommand = Schema.Union([
  Struct({ type: Literal("text"), text: String }),
  Struct({ type: Literal("context"), kind: Literals(["instructions", "background", "say"]), text: String }),
  Struct({ type: Literal("decide"), callId: String, allow: Schema.Boolean, reason: optional(String) }),
  Struct({ type: Literal("pauseRecording"), words: optional(Schema.Boolean) }),
  Struct({ type: Literal("resumeRecording") }),
  Struct({ type: Literal("close"), reason: optional(String) })
])
export type SessionCommand = typeof SessionCommand.Type

export interface LiveSession {
  readonly sessionId: string
  readonly provider: string
  /** In a fleet, the node that holds it. */
  readonly node?: string | undefined
}

const check = checker("command", SessionCommand)

const perform = (
  session: Session,
  command: SessionCommand
): Effect.Effect<unknown, SessionError | ProviderError | JournalError> => {
  switch (command.type) {
    case "text":
      return session.sendText(command.text)
    case "context":
      return session.appendContext(command)
    case "decide":
      return session.decide(
        command.callId,
        command.allow ? { type: "allow" } : { type: "deny", reason: command.reason ?? "A person refused it" }
      )
    case "pauseRecording":
      return session.pauseRecording({ name: "operator", words: command.words })
    case "resumeRecording":
      return session.resumeRecording({ name: "operator" })
    case "close":
      return session.close(command.reason)
  }
}

/** Live calls by their ids: those of this process or, with the fleet's layer, those of every node. */
export class Switchboard extends Context.Service<
  Switchboard,
  {
    readonly sessions: Effect.Effect<ReadonlyArray<LiveSession>, StoreError>
    readonly send: (
      sessionId: string,
      command: SessionCommand
    ) => Effect.Effect<void, SessionError | ProviderError | JournalError | StoreError>
    /** A live call's log, past and future. */
    readonly events: (
      sessionId: string,
      options?: EventsOptions
    ) => Stream.Stream<SessionEvent, SessionError | JournalError | StoreError | EventReplayUnavailable>
  }
>()("effect-duplex/Switchboard") {
  static readonly layer: Layer.Layer<Switchboard, never, Harness> = Layer.effect(
    Switchboard,
    Harness.useSync(({ sessions }) => {
      const find = (sessionId: string) =>
        Effect.flatMap(sessions, (live) => {
          const session = live.find(({ id }) => id === sessionId)
          return session === undefined
            ? Effect.fail(sessionError("NotFound", `No call ${sessionId} is live`))
            : Effect.succeed(session)
        })
      return {
        sessions: Effect.map(sessions, (live) => live.map(({ id, provider }) => ({ sessionId: id, provider }))),
        send: Effect.fnUntraced(function* (sessionId, command) {
          const session = yield* find(sessionId)
          yield* perform(session, yield* check(command))
          // A session that has been taken over learns of that only when it writes.
          yield* Effect.catchIf(
            session.flush,
            () => session.control.state.isOpen,
            () => Effect.void
          )
        }),
        events: (sessionId, options) => Stream.unwrap(Effect.map(find(sessionId), (session) => session.events(options)))
      }
    })
  )
}
