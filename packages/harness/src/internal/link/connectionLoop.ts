import { type Clock, Deferred, Effect, Exit, Fiber, Latch, type Scope } from "effect"
import type { ProviderError } from "effect-duplex/protocol"
import type { ConnectOptions, HistoryItem, Provider } from "../../VoiceProvider.ts"
import { awaitOrAbandon } from "../base/deadlines.ts"
import { providerError } from "#protocol/checks"
import type { Bounds } from "../base/limits.ts"
import type { Journal } from "../journal/Journal.ts"
import { Connection, type ConnectionListener, type Loss } from "./connection.ts"
import { type Attempt, Failover, type Life } from "./failover.ts"
import { historyOf } from "./historyForNewConnection.ts"

export interface LinkOptions {
  readonly sessionId: string
  readonly vendorCallId: string | undefined
  readonly provider: Provider
  readonly bounds: Bounds
  /** There will be no other connection, so the session has to end. */
  readonly onEnd: (reason: string, error?: ProviderError) => void
  /** The call that the session is attached to is over, which is no failure. */
  readonly onCallEnded: () => void
}

export interface LinkListener extends Pick<ConnectionListener, "onEvent" | "onAudio" | "onVendorEvent"> {
  readonly settingsFor: (
    provider: Provider
  ) => Pick<ConnectOptions, "instructions" | "voice" | "outputModalities" | "tools" | "g711" | "providerSettings">
  /** What every connection is told of first, from before this call. */
  readonly earlier: ReadonlyArray<HistoryItem>
  /** Called when nothing more can be sent on the connection. */
  readonly onGap: () => void
  /** Called when the connection has closed, and will emit no more events. */
  readonly onClosed: () => void
  /** Runs before each connection, once the last has closed. */
  readonly beforeConnect: Effect.Effect<void>
  /** It runs before anyone who waits for a connection, so that held audio goes first. */
  readonly onReady: (connection: Connection) => void
}

export interface Move {
  readonly reason: string
  /** `resumed` is the same provider, with the vendor's own conversation if that can be had. */
  readonly to: "resumed" | "fresh" | "fallback"
}

/** A connection that is lost sooner than this has not shown that it works. */
const provenMs = 10_000

/** An expiring connection is left at a pause in its last two minutes, and at the latest five seconds before its end. */
const expiryWindowMs = 120_000
const expiryMarginMs = 5000
const pauseMs = 1000

export interface LinkParts {
  readonly options: LinkOptions
  readonly journal: Journal["Service"]
  readonly scope: Scope.Scope
  readonly clock: Clock.Clock
  readonly fork: (effect: Effect.Effect<void>) => Fiber.Fiber<void>
}

/** The one loop that connects, runs, judges the loss, backs off and fails over. */
export class ConnectionLoop {
  readonly #ready = Deferred.makeUnsafe<void, ProviderError>()
  readonly #changed = Latch.makeUnsafe()
  #current: Connection | undefined = undefined
  #stopExpiryWatch: (() => void) | undefined = undefined
  #looping: Fiber.Fiber<never> | undefined = undefined
  /** Leaves the current connection for another. */
  #moveOn: ((next: Attempt) => void) | undefined = undefined
  /** Set once there will be no other connection. */
  #over: ProviderError | undefined = undefined
  readonly #vendorCallId: string | undefined
  readonly #failover: Failover
  readonly #parts: LinkParts

  constructor(parts: LinkParts) {
    const { bounds, provider } = parts.options
    this.#parts = parts
    this.#vendorCallId = (parts.journal.state.agent.started ?? parts.options).vendorCallId
    // No other provider can reach the vendor's call.
    const fallbacks = this.#vendorCallId === undefined ? (provider.fallbacks ?? []) : []
    this.#failover = new Failover(provider, fallbacks, bounds.maxReconnectAttempts)
  }

  /** The one in use. */
  provider(): Provider {
    return this.#current?.provider ?? this.#parts.options.provider
  }

  hasFallback(): boolean {
    return this.#failover.hasFallback()
  }

  /** The connection, while it is ready and open. */
  live(): Connection | undefined {
    return this.#current?.live === undefined ? undefined : this.#current
  }

  isLive(): boolean {
    return this.live() !== undefined
  }

  isOver(): boolean {
    return this.#over !== undefined
  }

  /** Waits for the first connection to be ready. */
  get ready(): Effect.Effect<void, ProviderError> {
    return Deferred.await(this.#ready)
  }

  /** Waits until there is a connection that is ready. It fails once there will be none. */
  readonly whenLive: Effect.Effect<void, ProviderError> = Effect.suspend(() => {
    if (this.isLive()) return Effect.void
    return this.#over === undefined ? Effect.andThen(this.#changed.await, this.whenLive) : Effect.fail(this.#over)
  })

  /** Connects, and keeps the session connected. It never returns if the session ends first. */
  open(listener: LinkListener): Effect.Effect<void> {
    const opened = Deferred.makeUnsafe<void>()
    const loop = this.#hold(listener, opened, this.#parts.options.provider, undefined)
    return Effect.flatMap(Effect.forkIn(loop, this.#parts.scope, { startImmediately: true }), (looping) => {
      this.#looping = looping
      return Deferred.await(opened)
    })
  }

  /** Leaves a live connection for a new one. */
  move({ reason, to }: Move): void {
    const connection = this.live()
    if (connection === undefined) return
    if (to !== "resumed") connection.forbidResuming()
    connection.leave()
    const provider = to === "fallback" ? this.#failover.next() : connection.provider
    this.#moveOn?.({ provider, attempt: 1, reason, wait: Effect.void })
  }

  close(reason: string): Effect.Effect<void> {
    return Effect.suspend(() => {
      this.#current?.leave()
      const early = `The session ended before the provider was ready: ${reason}`
      const why = Deferred.isDoneUnsafe(this.#ready) ? "The provider's connection has closed" : early
      this.#giveUp(providerError("Closed", why))
      const stopped = this.#looping === undefined ? Effect.void : Fiber.interrupt(this.#looping)
      return Effect.flatMap(stopped, () => this.#current?.close(reason) ?? Effect.void)
    })
  }

  /** Stops listening to a provider that has not closed in time. */
  seal(reason: string): void {
    this.#current?.seal(reason)
  }

  /** Holds one connection until it is left, and then goes on with the next. */
  #hold(
    listener: LinkListener,
    opened: Deferred.Deferred<void>,
    provider: Provider,
    resumeHandle: string | undefined
  ): Effect.Effect<never> {
    const { journal, options } = this.#parts
    const leaving = Deferred.makeUnsafe<Attempt>()
    return Effect.flatMap(listener.beforeConnect, () => {
      this.#moveOn = (next) => {
        listener.onGap()
        Deferred.doneUnsafe(leaving, Exit.succeed(next))
      }
      const connection = (this.#current = this.#connectionTo(provider, listener))
      const vendorCallId = this.#vendorCallId
      const isKept = vendorCallId !== undefined && journal.state.agent.connection > 0
      const history = isKept ? [] : [...listener.earlier, ...historyOf(journal.state)]
      const about = {
        sessionId: options.sessionId,
        history,
        resumeHandle,
        ...(vendorCallId !== undefined && { vendorCallId })
      }
      return connection.open({ ...listener.settingsFor(provider), ...about }).pipe(
        Effect.flatMap((isConnected) => {
          if (isConnected && !Deferred.isDoneUnsafe(leaving)) Deferred.doneUnsafe(opened, Exit.void)
          return Deferred.await(leaving)
        }),
        Effect.flatMap((next) =>
          Effect.flatMap(this.#leave(connection, next, listener), (handle) =>
            this.#hold(listener, opened, next.provider, handle)
          )
        )
      )
    })
  }

  #connectionTo(provider: Provider, listener: LinkListener): Connection {
    const { journal, options, scope } = this.#parts
    const connection: Connection = new Connection(
      provider,
      journal.state.agent.connection + 1,
      { scope, journal, bounds: options.bounds },
      {
        onEvent: listener.onEvent,
        onAudio: listener.onAudio,
        onVendorEvent: listener.onVendorEvent,
        onExpiring: (event) => this.#onExpiring(event),
        onLoss: (loss) => this.#onLoss(connection, loss),
        onReady: () => {
          listener.onReady(connection)
          Deferred.doneUnsafe(this.#ready, Exit.void)
          this.#changed.openUnsafe()
          this.#changed.closeUnsafe()
        }
      }
    )
    return connection
  }

  /** Closes a connection, and waits until the next is due. It gives the handle with which that may resume. */
  #leave(connection: Connection, next: Attempt, listener: LinkListener): Effect.Effect<string | undefined> {
    const { journal, options } = this.#parts
    const { state } = journal
    return Effect.gen({ self: this }, function* () {
      // A loss is told from inside a provider's callback, which has to return first.
      yield* Effect.yieldNow
      this.#stopExpiryWatch?.()
      yield* awaitOrAbandon(connection.close("reconnecting"), options.bounds.closeTimeout)
      connection.seal("reconnecting")
      listener.onClosed()
      if (state.floor.isResponding) journal.record({ type: "response.state", state: "idle" })
      journal.record({ type: "provider.reconnecting", attempt: next.attempt, reason: next.reason })
      // What was on its way when the line went may never have reached the vendor, and only the log is sure to have it.
      const mayResume =
        next.provider === connection.provider && connection.readyAtMs !== undefined && !state.turns.isOwed()
      return yield* Effect.as(next.wait, mayResume ? connection.resumeHandle : undefined)
    })
  }

  #giveUp(error: ProviderError): void {
    this.#over ??= error
    this.#stopExpiryWatch?.()
    Deferred.doneUnsafe(this.#ready, Exit.fail(error))
    this.#changed.openUnsafe()
  }

  /** A connection is `proven` once it has lasted `provenMs`, unless an answer owed from its start is still owed. */
  #lifeOf({ readyAtMs }: Connection): Life {
    if (readyAtMs === undefined) return "never_ready"
    const { journal } = this.#parts
    return journal.now() - readyAtMs >= provenMs && !journal.state.turns.isOwedSince(readyAtMs) ? "proven" : "ready"
  }

  #onLoss(connection: Connection, loss: Loss): void {
    const { journal, options } = this.#parts
    const hasBeenReady = journal.state.agent.connection > 0
    if (this.#vendorCallId !== undefined && (loss.kind === "final" || (loss.error.status === 404 && hasBeenReady))) {
      options.onCallEnded()
      return this.#giveUp(loss.error)
    }
    const next = hasBeenReady
      ? this.#failover.inCall(loss, this.#lifeOf(connection))
      : this.#failover.atStart(connection.provider, loss)
    const { code, message } = loss.error
    const goesOn = typeof next !== "string"
    if (goesOn || loss.kind !== "final") journal.record({ type: "provider.error", message, recoverable: goesOn, code })
    if (goesOn) return this.#moveOn?.(next)
    options.onEnd(next, loss.kind === "final" ? undefined : loss.error)
    this.#giveUp(loss.error)
  }

  #onExpiring(event: Parameters<ConnectionListener["onExpiring"]>[0]): void {
    const { clock, fork, journal } = this.#parts
    const { atMs = 0, inMs = atMs - clock.currentTimeMillisUnsafe() } = event
    // A time that has passed says only that the two clocks disagree.
    if (inMs <= 0) return
    // It is the call that expires, and a new connection would not put that off.
    if (this.#vendorCallId !== undefined) return
    const windowMs = Math.min(expiryWindowMs, inMs)
    const opensAtMs = journal.now() + inMs - windowMs
    const moveAtPause = () => {
      const atPause = Effect.timeoutOption(
        journal.waitUntil(() => journal.state.pausedSinceMs() + pauseMs),
        Math.max(windowMs - expiryMarginMs, windowMs / 2)
      )
      const moving = Effect.map(atPause, () => this.move({ reason: "expiring", to: "resumed" }))
      const fiber = fork(Effect.andThen(Effect.yieldNow, moving))
      this.#stopExpiryWatch = () => fiber.interruptUnsafe()
    }
    this.#stopExpiryWatch?.()
    if (inMs === windowMs) moveAtPause()
    else this.#stopExpiryWatch = journal.onceDue(() => opensAtMs, moveAtPause)
  }
}
