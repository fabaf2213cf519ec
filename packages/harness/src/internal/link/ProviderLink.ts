import { Clock, Context, Deferred, Effect, Exit, Fiber, FiberSet, Latch, Layer } from "effect"
import type { EventBody, ProviderError } from "effect-duplex/protocol"
import type { ConnectOptions, Provider, ProviderCommand } from "../../VoiceProvider.ts"
import { awaitOrAbandon } from "../base/deadlines.ts"
import { Connection, type ConnectionListener, type Loss } from "./connection.ts"
import { providerError } from "../base/errors.ts"
import { type Attempt, makeFailover } from "./failover.ts"
import { Journal, type Links } from "../journal/Journal.ts"
import { awaitPauseBefore } from "../pauses.ts"
import { Setup } from "../setup.ts"

type Agent = Pick<ConnectOptions, "instructions" | "voice" | "outputModalities" | "tools">

interface Listener extends Pick<ConnectionListener, "onEvent" | "onAudio"> {
  /** It runs before anyone who waits for a connection, so that held audio goes first. */
  readonly onReady: (connection: Connection) => void
  readonly onGap: () => void
}

const goOn =
  "The line dropped for a moment. Go on with the answer that you owe the caller, and do not greet them again."

const make = Effect.gen(function* () {
  const { bounds, end, provider: first, sessionId } = yield* Setup
  const journal = yield* Journal
  const { activity, memory } = journal
  const scope = yield* Effect.scope
  const clock = yield* Clock.Clock
  const runFork = yield* FiberSet.makeRuntime<never, void, never>()
  const failover = makeFailover(first, bounds.maxReconnectAttempts)
  const ready = Deferred.makeUnsafe<void, ProviderError>()
  const changed = Latch.makeUnsafe()
  let current: Connection | undefined
  let expiryWatch: Fiber.Fiber<void> | undefined
  let supervisor: Fiber.Fiber<never> | undefined
  /** Leaves the current connection for another. */
  let moveOn: (next: Attempt) => void = () => {}
  /** Set once there will be no other connection. */
  let over: ProviderError | undefined
  /** That of the latest request for a turn, which the log does not have. */
  let guidance: string | undefined
  let contexts = journal.past?.contexts ?? 0

  const wake = () => {
    changed.openUnsafe()
    changed.closeUnsafe()
  }

  const giveUp = (error: ProviderError) => {
    over ??= error
    Deferred.doneUnsafe(ready, Exit.fail(error))
    wake()
  }

  const whenLive: Effect.Effect<Connection, ProviderError> = Effect.suspend(() => {
    if (current?.live !== undefined) return Effect.succeed(current)
    return over === undefined ? Effect.andThen(changed.await, whenLive) : Effect.fail(over)
  })

  /** For commands that no caller waits for, and that mean nothing to a later connection. */
  const post = (command: ProviderCommand) => {
    const logFailure = ({ message }: Error) =>
      Effect.sync(
        () =>
          void journal.record({ type: "provider.error", message, recoverable: true, code: `${command.type}_failed` })
      )
    if (current?.live !== undefined) runFork(Effect.catch(current.send(command), logFailure))
  }

  const onLoss = (connection: Connection, loss: Loss) => {
    const livedMs = connection.readyAtMs === undefined ? undefined : journal.now() - connection.readyAtMs
    const next = failover(loss, memory.connections() > 0, livedMs)
    const { code, message } = loss.error
    const goesOn = typeof next !== "string"
    if (goesOn || loss.kind !== "final") journal.record({ type: "provider.error", message, recoverable: goesOn, code })
    if (goesOn) return moveOn(next)
    end(next, loss.kind === "final" ? undefined : loss.error)
    giveUp(loss.error)
  }

  /** Moves to a new connection of the same provider, though this one is well. */
  const move = (reason: string, mayResume: boolean) => {
    if (current?.live === undefined) return
    if (!mayResume) current.forbidResuming()
    current.leave()
    moveOn({ provider: current.provider, attempt: 1, reason, wait: Effect.void })
  }

  const onExpiring: ConnectionListener["onExpiring"] = ({
    atMs = 0,
    inMs = atMs - clock.currentTimeMillisUnsafe()
  }) => {
    // A time that has passed says only that the two clocks disagree.
    if (inMs <= 0) return
    expiryWatch?.interruptUnsafe()
    expiryWatch = runFork(Effect.map(awaitPauseBefore(journal, inMs), () => move("expiring", true)))
  }

  const supervise = Effect.fnUntraced(function* (
    agentFor: (provider: Provider) => Agent,
    listener: Listener,
    opened: Deferred.Deferred<void>
  ) {
    let provider = first
    let resumeHandle: string | undefined
    for (;;) {
      const leaving = Deferred.makeUnsafe<Attempt>()
      moveOn = (next) => {
        listener.onGap()
        Deferred.doneUnsafe(leaving, Exit.succeed(next))
      }
      const owesTurn = memory.owesTurn()
      const connection: Connection = (current = new Connection(
        provider,
        memory.connections() + 1,
        { scope, journal, bounds },
        {
          ...listener,
          onExpiring,
          onLoss: (loss) => onLoss(connection, loss),
          onReady() {
            listener.onReady(connection)
            Deferred.doneUnsafe(ready, Exit.void)
            if (owesTurn) post({ type: "turn", guidance: activity.hasAnswered ? goOn : guidance })
            wake()
          }
        }
      ))
      const connected = yield* connection.open({
        ...agentFor(provider),
        sessionId,
        history: memory.history(),
        resumeHandle
      })
      if (connected && !Deferred.isDoneUnsafe(leaving)) yield* Deferred.succeed(opened, undefined)

      // A loss is told from inside a provider's callback, which has to return first.
      const next = yield* Effect.tap(Deferred.await(leaving), Effect.yieldNow)
      expiryWatch?.interruptUnsafe()
      const wasResponding = activity.responding
      yield* awaitOrAbandon(connection.close("reconnecting"), bounds.closeTimeout)
      connection.seal("reconnecting")
      if (wasResponding) journal.record({ type: "response.state", state: "idle" })
      journal.record({ type: "provider.reconnecting", attempt: next.attempt, reason: next.reason })
      // What was on its way when the line went may never have reached the vendor, and only the log is sure to have it.
      const isWhole =
        next.provider === provider && connection.readyAtMs !== undefined && !activity.owesAnswer && !memory.owesTurn()
      resumeHandle = isWhole ? connection.resumeHandle : undefined
      provider = next.provider
      yield* next.wait
    }
  })

  /** Runs `use` on a live connection, and on the next one if that is lost under it. */
  const onLive = <A>(
    use: (connection: Connection) => Effect.Effect<A, ProviderError>
  ): Effect.Effect<A, ProviderError> =>
    Effect.flatMap(whenLive, (connection) =>
      Effect.catch(use(connection), (error) =>
        connection.live === undefined && over === undefined ? onLive(use) : Effect.fail(error)
      )
    )

  const provider = () => current?.provider ?? first

  /** Logs context and sends it. `onLogged` learns its id before any verdict on it can arrive. */
  const appendOn = Effect.fnUntraced(function* (
    connection: Connection,
    context: Omit<EventBody<"context.appended">, "type" | "contextId">,
    options?: { readonly links?: Links; readonly onLogged?: (contextId: string) => void }
  ) {
    if (!connection.provider.capabilities.supportsAsyncContext) {
      return yield* providerError(
        "Unsupported",
        `The provider ${connection.provider.id} does not support appending context`
      )
    }
    const contextId = `context-${++contexts}`
    journal.record({ type: "context.appended", contextId, ...context }, options?.links)
    options?.onLogged?.(contextId)
    yield* Effect.tapError(connection.send({ type: "context", contextId, ...context }), ({ message: error }) =>
      Effect.sync(() =>
        journal.record({ type: "context.delivery", contextId, status: "failed", error }, options?.links)
      )
    )
    return contextId
  })

  return {
    provider,
    move,
    post,
    onLive,
    appendOn,
    ready: Deferred.await(ready),
    whenLive: Effect.asVoid(whenLive),
    isLive: () => current?.live !== undefined,
    /** The number of the connection that events now come from. */
    connection: () => current?.number ?? 0,
    /** Runs something until the link closes. */
    fork: runFork,

    /** Connects, and keeps the session connected. It never returns if the session ends first. */
    open: Effect.fnUntraced(function* (agentFor: (provider: Provider) => Agent, listener: Listener) {
      const opened = Deferred.makeUnsafe<void>()
      supervisor = yield* Effect.forkIn(supervise(agentFor, listener, opened), scope, { startImmediately: true })
      yield* Deferred.await(opened)
    }),

    /** For what is in the log already, from which the next connection gets it if this one is lost. */
    send: (command: ProviderCommand): Effect.Effect<void, ProviderError> =>
      Effect.flatMap(whenLive, (connection) => {
        if (command.type === "turn") guidance = command.guidance
        return Effect.catch(connection.send(command), (error) =>
          connection.live === undefined && over === undefined ? Effect.void : Effect.fail(error)
        )
      }),

    appendContext: (context: Parameters<typeof appendOn>[1], options?: Parameters<typeof appendOn>[2]) =>
      Effect.flatMap(whenLive, (connection) => appendOn(connection, context, options)),

    close: Effect.fnUntraced(function* (reason: string) {
      current?.leave()
      giveUp(
        providerError(
          "Closed",
          Deferred.isDoneUnsafe(ready)
            ? "The provider's connection has closed"
            : `The session ended before the provider was ready: ${reason}`
        )
      )
      if (supervisor !== undefined) yield* Fiber.interrupt(supervisor)
      yield* current?.close(reason) ?? Effect.void
    }),

    seal: (reason: string) => current?.seal(reason)
  }
})

/** The session's way to its provider, through as many connections as that takes. */
export class ProviderLink extends Context.Service<ProviderLink, Effect.Success<typeof make>>()(
  "effect-duplex/internal/ProviderLink"
) {
  static readonly layer = Layer.effect(ProviderLink, make)
}
