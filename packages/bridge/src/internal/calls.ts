import { Deferred, Effect, Exit, Scope } from "effect"
import { Budget, type Session } from "effect-duplex"
import type { Bounds, Hook } from "./host.ts"
import type { Wire } from "./wire.ts"

/** Whatever has a call now: a connection's relay, or the wait for its client to come back. */
interface Holder {
  readonly rank: number
  readonly evict: Effect.Effect<void>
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

  /** Runs `work` as the call's one holder. It gives nothing if one of a higher rank has the call, or takes it. */
  const hold = <A>(call: HostedCall, rank: number, work: Effect.Effect<A>): Effect.Effect<A | undefined> =>
    Effect.suspend(() => {
      const previous = call.holder
      if (previous !== undefined && previous.rank > rank) return Effect.undefined
      const [evicted, done] = [Deferred.makeUnsafe<undefined>(), Deferred.makeUnsafe<void>()]
      const holder = { rank, evict: Effect.andThen(Deferred.succeed(evicted, undefined), Deferred.await(done)) }
      call.holder = holder
      const release = Effect.suspend(() => {
        if (call.holder === holder) call.holder = undefined
        return Deferred.succeed(done, undefined)
      })
      return Effect.andThen(previous?.evict ?? Effect.void, Effect.raceFirst(Deferred.await(evicted), work)).pipe(
        Effect.ensuring(release)
      )
    })

  /** Keeps a call for its client to come back to, unless the client already has. */
  const park = (call: HostedCall) => {
    const grace = Effect.andThen(Effect.sleep(resumeTimeout), call.awaitHandover ?? Effect.void)
    const lost = call.leg?.lost ?? Effect.as(grace, "socket_closed")
    const waiting = hold(call, parkedRank, Effect.raceFirst(Effect.as(call.session.awaitEnd, "socket_closed"), lost))
    return Effect.forkIn(
      Effect.flatMap(waiting, (reason) => (reason ? Effect.uninterruptible(end(call, reason)) : Effect.void)),
      parent,
      { startImmediately: true }
    )
  }

  return {
    open,
    end,
    hold,
    park,
    /** Connections rank in the order in which they asked, so one that was slow to resume cannot replace a newer one. */
    nextRank: () => ++lastRank
  }
})

export type Calls = Effect.Success<ReturnType<typeof makeCalls>>
