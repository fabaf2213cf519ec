import { Clock, Context, Effect, FiberSet, type Schema } from "effect"
import type { EventBody, ProviderError } from "effect-duplex/protocol"
import type { ProviderCommand } from "../../VoiceProvider.ts"
import { providerError } from "#protocol/checks"
import { Journal, type Links } from "../journal/Journal.ts"
import { ConnectionLoop, type LinkOptions, type LinkParts } from "./connectionLoop.ts"

/** What is sent over the loop's connections. */
class Link extends ConnectionLoop {
  /** Runs something for as long as the session has a link. */
  readonly fork: LinkParts["fork"]
  readonly #journal: Journal["Service"]

  constructor(parts: LinkParts) {
    super(parts)
    this.fork = parts.fork
    this.#journal = parts.journal
  }

  /**
   * Sends a command on the live connection. The result is false if there is none, or if it is lost during the send.
   * No retry is needed for what is in the log, since the next connection is set up from that.
   */
  send(command: ProviderCommand): Effect.Effect<boolean, ProviderError> {
    return Effect.suspend(() => {
      const connection = this.live()
      if (connection === undefined) return Effect.succeed(false)
      return Effect.catch(Effect.as(connection.send(command), true), (error) =>
        connection.live === undefined && !this.isOver() ? Effect.succeed(false) : Effect.fail(error)
      )
    })
  }

  /** `send`, for a command that no one waits for. A failure is logged. */
  post(command: ProviderCommand): void {
    const live = this.live()?.live
    if (live === undefined || (command.type === "playout" && live.ignoresPlayout === true)) return
    const logFailure = ({ message }: Error) => {
      const failedAnswer = command.type === "turn" ? { failedAnswer: true } : undefined
      const code = `${command.type}_failed`
      this.#journal.record({ type: "provider.error", message, recoverable: true, code, ...failedAnswer })
    }
    this.fork(Effect.match(this.send(command), { onFailure: logFailure, onSuccess() {} }))
  }

  /** Sends a frame of the host's own. It is not in the log, so losing the connection under it is a failure. */
  sendFrame(frame: Schema.JsonObject): Effect.Effect<void, ProviderError> {
    return Effect.flatMap(this.whenLive, () => this.live()?.sendFrame(frame) ?? this.sendFrame(frame))
  }

  /** Logs context and sends it. `onLogged` learns its id before any verdict on it can arrive. */
  appendContext(
    context: Omit<EventBody<"context.appended">, "type" | "contextId">,
    { links, onLogged }: { readonly links?: Links; readonly onLogged?: (contextId: string) => void } = {}
  ): Effect.Effect<{ readonly contextId: string; readonly isSent: boolean }, ProviderError> {
    const journal = this.#journal
    return Effect.suspend(() => {
      const { capabilities, id } = this.provider()
      if (!capabilities.supportsAsyncContext) {
        return Effect.fail(providerError("Unsupported", `The provider ${id} does not support appending context`))
      }
      const contextId = `context-${journal.state.conversation.contextCount + 1}`
      const logFailure = (error: string) =>
        journal.record({ type: "context.delivery", contextId, status: "failed", error }, links)
      journal.record({ type: "context.appended", contextId, ...context }, links)
      onLogged?.(contextId)
      return this.send({ type: "context", contextId, ...context }).pipe(
        Effect.tapError(({ message }) => Effect.sync(() => logFailure(message))),
        Effect.map((isSent) => {
          if (!isSent) logFailure("The connection was lost")
          return { contextId, isSent }
        })
      )
    })
  }

  /** Gives the model silent context as soon as there is a connection, if it takes any. A failure is in the log. */
  tell(text: string, links: Links): void {
    this.fork(Effect.ignore(Effect.andThen(this.whenLive, this.appendContext({ kind: "background", text }, { links }))))
  }
}

/** The session's way to its provider, through as many connections as that takes. */
export class ProviderLink extends Context.Service<ProviderLink, Link>()("effect-duplex/internal/ProviderLink") {}

export const openProviderLink = Effect.fnUntraced(function* (options: LinkOptions) {
  const fork = yield* FiberSet.makeRuntime<never, void, never>()
  return new Link({ options, fork, journal: yield* Journal, scope: yield* Effect.scope, clock: yield* Clock.Clock })
})
