import { Clock, Deferred, Effect, Exit, Fiber, Latch } from "effect"
import type { ProviderError } from "effect-duplex/protocol"
import type { ConnectOptions, HistoryItem, Provider } from "../../VoiceProvider.ts"
import { awaitOrAbandon } from "../base/deadlines.ts"
import { providerError } from "#protocol/checks"
import type { Bounds } from "../base/limits.ts"
import { Journal } from "../journal/Journal.ts"
import { Connection, type ConnectionListener, type Loss } from "./connection.ts"
import { type Attempt, type Life, makeFailover } from "./failover.ts"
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

/** The one loop that connects, runs, judges the loss, backs off and fails over. */
export const makeConnectionLoop = Effect.fnUntraced(function* (
  { bounds, onCallEnded, onEnd, provider: first, sessionId, ...given }: LinkOptions,
  runFork: (effect: Effect.Effect<void>) => Fiber.Fiber<void>
) {
  const journal = yield* Journal
  const { state } = journal
  const scope = yield* Effect.scope
  const clock = yield* Clock.Clock
  const { vendorCallId } = state.agent.started ?? given
  const isAttached = vendorCallId !== undefined
  // No other provider can reach the vendor's call.
  const failover = makeFailover(first, isAttached ? [] : (first.fallbacks ?? []), bounds.maxReconnectAttempts)
  const ready = Deferred.makeUnsafe<void, ProviderError>()
  const changed = Latch.makeUnsafe()
  let current: Connection | undefined
  let expiryWatch: Fiber.Fiber<void> | undefined
  let looping: Fiber.Fiber<never> | undefined
  /** Leaves the current connection for another. */
  let moveOn: (next: Attempt) => void = () => {}
  /** Set once there will be no other connection. */
  let over: ProviderError | undefined

  const live = () => (current?.live === undefined ? undefined : current)

  const giveUp = (error: ProviderError) => {
    over ??= error
    Deferred.doneUnsafe(ready, Exit.fail(error))
    changed.openUnsafe()
  }

  const whenLive: Effect.Effect<void, ProviderError> = Effect.suspend(() => {
    if (live() !== undefined) return Effect.void
    return over === undefined ? Effect.andThen(changed.await, whenLive) : Effect.fail(over)
  })

  /** A connection is `proven` once it has lasted `provenMs`, unless an answer owed from its start is still owed. */
  const lifeOf = ({ readyAtMs }: Connection): Life => {
    if (readyAtMs === undefined) return "never_ready"
    return journal.now() - readyAtMs >= provenMs && !state.turns.isOwedSince(readyAtMs) ? "proven" : "ready"
  }

  const onLoss = (connection: Connection, loss: Loss) => {
    if (isAttached && (loss.kind === "final" || (loss.error.status === 404 && state.agent.connection > 0))) {
      onCallEnded()
      return giveUp(loss.error)
    }
    const next =
      state.agent.connection === 0
        ? failover.atStart(connection.provider, loss)
        : failover.inCall(loss, lifeOf(connection))
    const { code, message } = loss.error
    const goesOn = typeof next !== "string"
    if (goesOn || loss.kind !== "final") journal.record({ type: "provider.error", message, recoverable: goesOn, code })
    if (goesOn) return moveOn(next)
    onEnd(next, loss.kind === "final" ? undefined : loss.error)
    giveUp(loss.error)
  }

  const move = ({ reason, to }: Move) => {
    const connection = live()
    if (connection === undefined) return
    if (to !== "resumed") connection.forbidResuming()
    connection.leave()
    const provider = to === "fallback" ? failover.next() : connection.provider
    moveOn({ provider, attempt: 1, reason, wait: Effect.void })
  }

  const onExpiring: ConnectionListener["onExpiring"] = ({
    atMs = 0,
    inMs = atMs - clock.currentTimeMillisUnsafe()
  }) => {
    // A time that has passed says only that the two clocks disagree.
    if (inMs <= 0) return
    // It is the call that expires, and a new connection would not put that off.
    if (isAttached) return
    const windowMs = Math.min(expiryWindowMs, inMs)
    const atPause = Effect.timeoutOption(
      journal.waitUntil(() => state.pausedSinceMs() + pauseMs),
      Math.max(windowMs - expiryMarginMs, windowMs / 2)
    )
    expiryWatch?.interruptUnsafe()
    expiryWatch = runFork(
      Effect.map(Effect.delay(atPause, inMs - windowMs), () => move({ reason: "expiring", to: "resumed" }))
    )
  }

  const loop = Effect.fnUntraced(function* (listener: LinkListener, opened: Deferred.Deferred<void>) {
    let provider = first
    let resumeHandle: string | undefined
    for (;;) {
      yield* listener.beforeConnect
      const leaving = Deferred.makeUnsafe<Attempt>()
      moveOn = (next) => {
        listener.onGap()
        Deferred.doneUnsafe(leaving, Exit.succeed(next))
      }
      const connection: Connection = (current = new Connection(
        provider,
        state.agent.connection + 1,
        { scope, journal, bounds },
        {
          ...listener,
          onExpiring,
          onLoss: (loss) => onLoss(connection, loss),
          onReady() {
            listener.onReady(connection)
            Deferred.doneUnsafe(ready, Exit.void)
            changed.openUnsafe()
            changed.closeUnsafe()
          }
        }
      ))
      const history = isAttached && state.agent.connection > 0 ? [] : [...listener.earlier, ...historyOf(state)]
      const about = { sessionId, history, resumeHandle, ...(isAttached && { vendorCallId }) }
      const connected = yield* connection.open({ ...listener.settingsFor(provider), ...about })
      if (connected && !Deferred.isDoneUnsafe(leaving)) yield* Deferred.succeed(opened, undefined)

      // A loss is told from inside a provider's callback, which has to return first.
      const next = yield* Effect.tap(Deferred.await(leaving), Effect.yieldNow)
      expiryWatch?.interruptUnsafe()
      yield* awaitOrAbandon(connection.close("reconnecting"), bounds.closeTimeout)
      connection.seal("reconnecting")
      listener.onClosed()
      if (state.floor.isResponding) journal.record({ type: "response.state", state: "idle" })
      journal.record({ type: "provider.reconnecting", attempt: next.attempt, reason: next.reason })
      // What was on its way when the line went may never have reached the vendor, and only the log is sure to have it.
      const mayResume = next.provider === provider && connection.readyAtMs !== undefined && !state.turns.isOwed()
      resumeHandle = mayResume ? connection.resumeHandle : undefined
      provider = next.provider
      yield* next.wait
    }
  })

  return {
    live,
    whenLive,
    move,
    ready: Deferred.await(ready),
    provider: () => current?.provider ?? first,
    hasFallback: failover.hasFallback,
    isOver: () => over !== undefined,

    open: Effect.fnUntraced(function* (listener: LinkListener) {
      const opened = Deferred.makeUnsafe<void>()
      looping = yield* Effect.forkIn(loop(listener, opened), scope, { startImmediately: true })
      yield* Deferred.await(opened)
    }),

    close: Effect.fnUntraced(function* (reason: string) {
      current?.leave()
      const early = `The session ended before the provider was ready: ${reason}`
      giveUp(providerError("Closed", Deferred.isDoneUnsafe(ready) ? "The provider's connection has closed" : early))
      if (looping !== undefined) yield* Fiber.interrupt(looping)
      yield* current?.close(reason) ?? Effect.void
    }),

    seal: (reason: string) => current?.seal(reason)
  }
})
