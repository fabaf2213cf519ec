import { Effect, Fiber, FiberSet, Option, Scope, Stream } from "effect"
import { Harness, type Session } from "effect-duplex"
import * as Base64Url from "effect/encoding/Base64Url"
import * as Hex from "effect/encoding/Hex"
import type { HostedCall, Calls } from "./calls.ts"
import { awaitWork, signalWork, silenceOf } from "./handover.ts"
import type { Bounds, Hook } from "./host.ts"
import type { Opening } from "./wire.ts"

type Asked = Extract<Opening<unknown>, { readonly type: "resume" }>

const hashOf = (token: string) =>
  Effect.map(
    Effect.promise(() => crypto.subtle.digest("SHA-256", new TextEncoder().encode(token))),
    (digest) => Hex.encode(new Uint8Array(digest))
  )

/** The token is made right after the start, so it is among a log's first records. */
const tokenWithin = 10_000

/** Stands for a token's hash in a phone call. It is the hash of no token, so no client can take such a call. */
const phoneTokenHash = "line"

const logToken = (session: Session.Session, tokenHash: string) =>
  session.record({ type: "client.resumable", tokenHash })

/** Gives calls their tokens, and finds them again: here, or in the store. `handoverMs` is 0 for a node on its own. */
export const makeResumes = Effect.fnUntraced(function* (
  calls: Calls,
  bounds: Bounds,
  handoverMs: number,
  beatMs: number
) {
  const { isDraining, sessions, store } = yield* Harness
  const runFork = yield* FiberSet.makeRuntime()
  const resumable = new Map<string, HostedCall>()
  const takeovers = new Map<string, { readonly tokenHash: string; readonly fiber: Fiber.Fiber<HostedCall, unknown> }>()

  const isHere = (sessionId: string) => takeovers.has(sessionId) || resumable.has(sessionId)

  const forget = (call: HostedCall) => resumable.get(call.session.id) === call && resumable.delete(call.session.id)

  /** `afterSequence` is a place in the log from before this node began any work for the call. */
  const remember = Effect.fnUntraced(function* (call: HostedCall, tokenHash: string, afterSequence: number) {
    call.tokenHash = tokenHash
    resumable.set(call.session.id, call)
    yield* Scope.addFinalizer(
      call.scope,
      Effect.sync(() => forget(call))
    )
    if (handoverMs === 0) return
    const signals = signalWork(call.session, {
      afterSequence,
      beatMs,
      limitMs: handoverMs,
      // A store may let a record wait for others, unless it is flushed.
      beat: Effect.flatMap(logToken(call.session, tokenHash), () => Effect.ignore(call.session.flush))
    })
    call.awaitHandover = yield* Scope.provide(signals, call.scope)
  })

  const loggedHash = (sessionId: string) =>
    store.read(sessionId).pipe(
      Stream.take(tokenWithin),
      Stream.filter((event) => event.type === "client.resumable"),
      Stream.runHead,
      Effect.map((event) => Option.getOrUndefined(event)?.tokenHash)
    )

  /** A session that another node has taken learns of that only when it writes. A slow store is not waited for. */
  const isStillOurs = ({ session }: HostedCall, tokenHash: string) =>
    handoverMs === 0
      ? Effect.succeed(true)
      : Effect.andThen(logToken(session, tokenHash), session.flush).pipe(
          Effect.timeoutOption(silenceOf(beatMs)),
          Effect.match({ onSuccess: () => true, onFailure: () => session.control.state.isOpen })
        )

  /** A takeover whose client has gone gets time to finish, and more once it has a session, which stopping it would end. */
  const abandon = Effect.fnUntraced(function* (sessionId: string, fiber: Fiber.Fiber<HostedCall, unknown>) {
    yield* Effect.timeoutOption(Fiber.await(fiber), bounds.abortTimeout)
    if ((yield* sessions).some(({ id }) => id === sessionId)) {
      yield* Effect.timeoutOption(Fiber.await(fiber), bounds.resumeTimeout)
    }
    yield* Fiber.interrupt(fiber)
  })

  /** A takeover belongs to the bridge and not to a connection, so the call outlives a client that drops meanwhile. */
  const takeOver = (sessionId: string, tokenHash: string, resume: Hook<Session.Session>, afterSequence: number) => {
    const fiber = runFork(
      Effect.tap(calls.open(resume), (call) =>
        Effect.uninterruptible(Effect.andThen(remember(call, tokenHash, afterSequence), calls.park(call)))
      )
    )
    takeovers.set(sessionId, { tokenHash, fiber })
    fiber.addObserver(() => takeovers.delete(sessionId))
    return Effect.onInterrupt(Fiber.join(fiber), () => Effect.sync(() => runFork(abandon(sessionId, fiber))))
  }

  /** The live call, or the stored one, continued by `resume` if `isKnown` there. It always has a holder. */
  const locate = Effect.fnUntraced(function* <E>(
    { seenSequence, sessionId, tokenHash }: { sessionId: string; tokenHash: string; seenSequence: number },
    resume: Hook<Session.Session> | undefined,
    isKnown: Effect.Effect<boolean, E>
  ) {
    let readThrough: number | undefined
    // Another connection may resume the call during any of these waits, so each is followed by a fresh look.
    for (;;) {
      const [takeover, live] = [takeovers.get(sessionId), resumable.get(sessionId)]
      if (isHere(sessionId) && (takeover ?? live)?.tokenHash !== tokenHash) return undefined
      if (takeover !== undefined) yield* Fiber.await(takeover.fiber)
      else if (live !== undefined) {
        if (yield* isStillOurs(live, tokenHash)) return live
        yield* live.session.awaitEnd
        forget(live)
      } else if (resume === undefined) return undefined
      else if (readThrough !== undefined) return yield* takeOver(sessionId, tokenHash, resume, readThrough)
      else if (!(yield* isKnown)) return undefined
      else {
        const isCalledOff = Effect.map(isDraining, (draining) => draining || handoverMs === 0 || isHere(sessionId))
        const waiting = awaitWork(store, sessionId, { seenSequence, beatMs, limitMs: handoverMs, isCalledOff })
        readThrough = yield* Effect.catchReason(waiting, "StoreError", "NotFound", () => Effect.succeed(0))
      }
    }
  })

  return {
    isHere,

    /** Makes a call resumable. The log gets only the token's hash, and has it before the client has the token. */
    issueToken: Effect.fnUntraced(function* (call: HostedCall) {
      const token = Base64Url.encode(crypto.getRandomValues(new Uint8Array(32)))
      const tokenHash = yield* hashOf(token)
      yield* logToken(call.session, tokenHash)
      yield* Effect.andThen(call.session.flush, remember(call, tokenHash, 0))
      return token
    }),

    /** The call that a token is for. */
    find: Effect.fnUntraced(function* (asked: Asked, resume: Hook<Session.Session> | undefined) {
      const { afterSequence: seenSequence = 0, sessionId } = asked
      const tokenHash = yield* hashOf(asked.resumeToken)
      const isKnown = Effect.suspend(() => Effect.map(loggedHash(sessionId), (logged) => logged === tokenHash))
      return yield* locate({ sessionId, tokenHash, seenSequence }, resume, isKnown)
    }),

    /** The call that a carrier's stream is for. `open` starts its session, or resumes it. */
    join: (sessionId: string, open: Hook<Session.Session>) =>
      locate({ sessionId, tokenHash: phoneTokenHash, seenSequence: 0 }, open, Effect.succeed(true))
  }
})

export type Resumes = Effect.Success<ReturnType<typeof makeResumes>>
