import { Deferred, Effect, Exit, Fiber, Scope } from "effect"
import { Budget, type Session } from "effect-duplex"
import type { Bounds, Hook } from "./host.ts"
import type { Wire } from "./wire.ts"

/** Whatever has a call now: a connection's relay, or the wait for its client to come back. */
interface Holder {
  readonly rank: number
  readonly evict: () => void
  readonly hasLeft: Deferred.Deferred<void>
}

/** The carrier's side of a phone call, which can outlive a media stream. */
export interface CarrierLeg {
  /** Runs while the call has no stream. It gives a reason to end the session, once none will come. */
  readonly lost: Effect.Effect<string>
  /** Runs once the session is over, before its stream is closed. */
  readonly ended: Effect.Effect<void>
}

/** A session, and what a bridge keeps with it. It can outlive a connection. */
export interface HostedCall {
  readonly session: Session.Session
  readonly scope: Scope.Closeable
  readonly leg: CarrierLeg | undefined
  tokenHash?: string
  /** Waits for as long as another node may be about to take the call. */
  awaitHandover?: Effect.Effect<unknown>
  /** What a lost connection had not played. */
  unplayed?: Wire["unplayed"]
  holder?: Holder | undefined
}

/** The rank of a parked call. Any new connection replaces it. */
const parkedRank = 0

/** `work` may be ended early by completing `outcome`. That takes one fiber, where a race takes one for each side. */
const runUntil = <A>(outcome: Deferred.Deferred<A>, work: Effect.Effect<A>) =>
  Effect.acquireUseRelease(
    Effect.forkChild(Deferred.into(work, outcome), { startImmediately: true }),
    () => Deferred.await(outcome),
    Fiber.interrupt
  )

/**
 * Runs `work` as the call's one holder, until it returns or calls `settle`. It gives nothing if one of a higher rank has
 * the call, or takes it.
 */
export const hold = Effect.fnUntraced(function* <A>(
  call: HostedCall,
  rank: number,
  work: (settle: (outcome: A) => void) => Effect.Effect<A>
): Effect.fn.Return<A | undefined> {
  const previous = call.holder
  if (previous !== undefined && previous.rank > rank) return undefined
  const outcome = Deferred.makeUnsafe<A | undefined>()
  const settle = (given?: A) => void Deferred.doneUnsafe(outcome, Exit.succeed(given))
  const holder = (call.holder = { rank, evict: settle, hasLeft: Deferred.makeUnsafe<void>() })
  const release = Effect.suspend(() => {
    if (call.holder === holder) call.holder = undefined
    return Deferred.succeed(holder.hasLeft, undefined)
  })
  previous?.evict()
  return yield* Effect.flatMap(previous === undefined ? Effect.void : Deferred.await(previous.hasLeft), () =>
    Deferred.isDoneUnsafe(outcome) ? Effect.undefined : runUntil(outcome, work(settle))
  ).pipe(Effect.ensuring(release))
})

/** Opens and ends a bridge's calls, and sees that each has one holder at a time. */
export const makeCalls = Effect.fnUntraced(function* (
  { idleTimeout, resumeTimeout }: Bounds,
  legOf?: (session: Session.Session) => CarrierLeg | undefined
) {
  const parent = yield* Effect.scope
  let lastRank = parkedRank

  const open = Effect.fnUntraced(function* (begin: Hook<Session.Session>): Effect.fn.Return<HostedCall, unknown> {
    const scope = yield* Scope.fork(parent)
    const session = yield* begin.pipe(
      Effect.tap((begun) => Budget.attach(begun, { idleTimeout })),
      Scope.provide(scope),
      Effect.onError(() => Scope.close(scope, Exit.void))
    )
    return { session, scope, leg: legOf?.(session) }
  })

  /** `onClosed` runs once the session is over, and before the call's scope is closed. */
  const end = Effect.fnUntraced(function* (call: HostedCall, reason: string, onClosed?: () => void) {
    yield* Effect.ignore(call.session.close(reason, { by: "client" }))
    yield* call.leg?.ended ?? Effect.void
    onClosed?.()
    yield* Scope.close(call.scope, Exit.void)
  })

  /** Keeps a call for its client to come back to, unless the client already has. */
  const park = (call: HostedCall) => {
    const grace = Effect.andThen(Effect.sleep(resumeTimeout), call.awaitHandover ?? Effect.void)
    const lost = call.leg?.lost ?? Effect.as(grace, "socket_closed")
    const waiting = hold(call, parkedRank, () =>
      Effect.raceFirst(Effect.as(call.session.awaitEnd, "socket_closed"), lost)
    )
    return Effect.forkIn(
      Effect.flatMap(waiting, (reason) => (reason ? Effect.uninterruptible(end(call, reason)) : Effect.void)),
      parent,
      { startImmediately: true }
    )
  }

  return {
    open,
    end,
    park,
    /** Connections rank in the order in which they asked, so one that was slow to resume cannot replace a newer one. */
    nextRank: () => ++lastRank
  }
})

export type Calls = Effect.Success<ReturnType<typeof makeCalls>>
