import { Context, Effect, FiberSet, type Schema, type Scope } from "effect"
import type { EventBody, ProviderError } from "effect-duplex/protocol"
import type { Provider, ProviderCommand } from "../../VoiceProvider.ts"
import { providerError } from "#protocol/checks"
import { Journal, type Links } from "../journal/Journal.ts"
import { type LinkListener, type LinkOptions, makeConnectionLoop, type Move } from "./connectionLoop.ts"

/** The session's way to its provider, through as many connections as that takes. */
export class ProviderLink extends Context.Service<
  ProviderLink,
  {
    /** The one in use. */
    readonly provider: () => Provider
    readonly hasFallback: () => boolean
    /** Connects, and keeps the session connected. It never returns if the session ends first. */
    readonly open: (listener: LinkListener) => Effect.Effect<void>
    /** Waits for the first connection to be ready. */
    readonly ready: Effect.Effect<void, ProviderError>
    readonly isLive: () => boolean
    /** Waits until there is a connection that is ready. It fails once there will be none. */
    readonly whenLive: Effect.Effect<void, ProviderError>
    /**
     * Sends a command on the live connection. The result is false if there is none, or if it is lost during the send.
     * No retry is needed for what is in the log, since the next connection is set up from that.
     */
    readonly send: (command: ProviderCommand) => Effect.Effect<boolean, ProviderError>
    /** `send`, for a command that no one waits for. A failure is logged. */
    readonly post: (command: ProviderCommand) => void
    /** Sends a frame of the host's own. It is not in the log, so losing the connection under it is a failure. */
    readonly sendFrame: (frame: Schema.JsonObject) => Effect.Effect<void, ProviderError>
    /** Logs context and sends it. `onLogged` learns its id before any verdict on it can arrive. */
    readonly appendContext: (
      context: Omit<EventBody<"context.appended">, "type" | "contextId">,
      options?: { readonly links?: Links; readonly onLogged?: (contextId: string) => void }
    ) => Effect.Effect<{ readonly contextId: string; readonly isSent: boolean }, ProviderError>
    /** Gives the model silent context as soon as there is a connection, if it takes any. A failure is in the log. */
    readonly tell: (text: string, links: Links) => void
    /** Runs something for as long as the session has a link. */
    readonly fork: (effect: Effect.Effect<void>) => void
    /** Leaves a live connection for a new one. */
    readonly move: (move: Move) => void
    readonly close: (reason: string) => Effect.Effect<void>
    /** Stops listening to a provider that has not closed in time. */
    readonly seal: (reason: string) => void
  }
>()("effect-duplex/internal/ProviderLink") {
  static readonly open = (options: LinkOptions) => make(options)
}

type Link = ProviderLink["Service"]

const make = Effect.fnUntraced(function* (options: LinkOptions): Effect.fn.Return<Link, never, Journal | Scope.Scope> {
  const journal = yield* Journal
  const runFork = yield* FiberSet.makeRuntime<never, void, never>()
  const { live, ...loop } = yield* makeConnectionLoop(options, runFork)

  const send: Link["send"] = (command) =>
    Effect.suspend(() => {
      const connection = live()
      if (connection === undefined) return Effect.succeed(false)
      return Effect.catch(Effect.as(connection.send(command), true), (error) =>
        connection.live === undefined && !loop.isOver() ? Effect.succeed(false) : Effect.fail(error)
      )
    })

  const post: Link["post"] = (command) => {
    if (command.type === "playout" && live()?.live?.ignoresPlayout === true) return
    const logFailure = ({ message }: Error) => {
      const failedAnswer = command.type === "turn" ? { failedAnswer: true } : undefined
      const code = `${command.type}_failed`
      journal.record({ type: "provider.error", message, recoverable: true, code, ...failedAnswer })
    }
    if (live() !== undefined) runFork(Effect.match(send(command), { onFailure: logFailure, onSuccess() {} }))
  }

  const appendContext: Link["appendContext"] = Effect.fnUntraced(function* (context, given) {
    const { capabilities, id } = loop.provider()
    if (!capabilities.supportsAsyncContext) {
      return yield* providerError("Unsupported", `The provider ${id} does not support appending context`)
    }
    const contextId = `context-${journal.state.conversation.contextCount + 1}`
    const logFailure = (error: string) =>
      journal.record({ type: "context.delivery", contextId, status: "failed", error }, given?.links)
    journal.record({ type: "context.appended", contextId, ...context }, given?.links)
    given?.onLogged?.(contextId)
    const isSent = yield* Effect.tapError(send({ type: "context", contextId, ...context }), ({ message }) =>
      Effect.sync(() => logFailure(message))
    )
    if (!isSent) logFailure("The connection was lost")
    return { contextId, isSent }
  })

  const sendFrame: Link["sendFrame"] = (frame) =>
    Effect.flatMap(loop.whenLive, () => live()?.sendFrame(frame) ?? sendFrame(frame))

  const tell: Link["tell"] = (text, links) =>
    void runFork(Effect.ignore(Effect.andThen(loop.whenLive, appendContext({ kind: "background", text }, { links }))))

  return { ...loop, tell, fork: runFork, isLive: () => live() !== undefined, send, sendFrame, post, appendContext }
})
