import { Cause, Clock, Deferred, Effect, Exit, Fiber, Option, Scope, Stream } from "effect"
import type { Session } from "effect-duplex"
import { JournalError, SessionError } from "effect-duplex/protocol"
import { stopwatch } from "#audio/time"
import { sessionError } from "#protocol/checks"
import type { ClientSocket } from "../ClientSocket.ts"
import type { Calls, CarrierLeg, HostedCall } from "./calls.ts"
import { Guard, type Loss } from "./guard.ts"
import type { Bounds, Hook, Outcome } from "./host.ts"
import { Inbox } from "./inbox.ts"
import { addressFull, atCapacity, cannotResume, closeCodes, lossOf, shuttingDown } from "./losses.ts"
import type { Place } from "./places.ts"
import type { Resumes } from "./resumes.ts"
import { playAgain } from "./unplayed.ts"
import type { Connection, Opening, Wire } from "./wire.ts"
import { Workers } from "./workers.ts"

/** What a bridge for phone calls does with a carrier's stream. */
export interface PhoneHooks<Request> {
  /** Gives the id of the call's session, or fails if the stream is not the carrier's. */
  readonly admit: (request: Request) => Effect.Effect<string, unknown>
  readonly onJoined: (request: Request, session: Session.Session) => void
  readonly legOf: (session: Session.Session) => CarrierLeg | undefined
}

/** What a connection needs of its bridge, with the host's hooks bound to its client. */
interface Host<Request> {
  readonly bounds: Bounds
  readonly calls: Calls
  readonly resumes: Resumes
  readonly start: (request: Request) => Hook<Session.Session>
  readonly resume: ((sessionId: string) => Hook<Session.Session>) | undefined
  readonly phone: PhoneHooks<Request> | undefined
  readonly onStarted: (session: Session.Session) => Hook<unknown>
  readonly onError: (error: unknown) => void
  readonly onStartFailed: (error: unknown) => void
  readonly isOverloaded: Effect.Effect<boolean>
  readonly onAddressFull: Effect.Effect<void>
}

type End = Loss & Partial<Outcome>

const messageAt = (reason: string, error: Error) => {
  // The call ended well, and its last records are waiting for the store.
  if (error instanceof JournalError && reason !== "storage_error" && reason !== "taken_over") return undefined
  const isLimit = error instanceof SessionError && error.reason._tag === "LimitExceeded"
  return isLimit ? "The call has reached a limit" : "The call failed"
}

interface Begun {
  readonly call: HostedCall
  readonly token: string | undefined
}

/** One connection, from its first frame to its close. */
export const serveConnection = Effect.fnUntraced(function* <Request>(
  socket: ClientSocket,
  makeWire: (connection: Connection<Request>) => Effect.Effect<Wire, never, Scope.Scope>,
  host: Host<Request>,
  { hasRoom, place }: { readonly hasRoom: boolean; readonly place: Place }
): Effect.fn.Return<Outcome, never, Scope.Scope> {
  const { bounds, calls, resumes } = host
  const guard = new Guard(socket, bounds, yield* stopwatch, host.onError)
  const opening = Deferred.makeUnsafe<Opening<Request>>()
  const isOpened = () => inbox.isOpen
  const inbox = new Inbox(bounds.maxWaitingBytes, yield* Clock.Clock, {
    overflow: () => guard.lose("rate_exceeded", `At most ${bounds.maxWaitingBytes} bytes may wait for the session`),
    silent: (isSilent) => socket.setSilent?.(isSilent),
    failed: (defect) => guard.fail(defect),
    refused(error, messageId) {
      host.onError(error)
      wire.error(error instanceof SessionError ? error.message : "The voice model did not take that", messageId)
    }
  })
  const wire: Wire = yield* makeWire({
    maxFrameBytes: bounds.maxFrameBytes,
    playsAudio: socket.playsAudio === true,
    send: guard.send.bind(guard),
    lose: guard.lose.bind(guard),
    report: host.onError,
    isOpened,
    open: (asked) => ((inbox.isOpen = true), Deferred.doneUnsafe(opening, Exit.succeed(asked))),
    audio: inbox.audio.bind(inbox),
    command: inbox.command.bind(inbox),
    text: inbox.text.bind(inbox),
    stop: (reason) => (isOpened() ? inbox.stop(reason || "client_stopped") : guard.lose("client_stopped"))
  })
  guard.listen(wire.receive)

  const part = ({ message, reason }: Loss) =>
    guard.part(reason, closeCodes.get(reason) ?? 1000, () => {
      if (message !== undefined) wire.error(message)
      wire.closed(reason)
    })

  /** A client that closes its socket right after a stop has still stopped the call. */
  const lost = Effect.map(guard.lost, (loss): Loss => {
    const reason = inbox.stopReason
    return reason !== undefined && loss.reason === "socket_closed" ? { reason } : loss
  })

  const begin = Effect.fnUntraced(function* (asked: Opening<Request>) {
    const { route } = yield* Workers
    if (asked.type === "resume") {
      yield* route(asked.sessionId)
      const resume = host.resume?.(asked.sessionId)
      const call = yield* resumes.find(asked, resume && Effect.andThen(place.passToCall(true), resume))
      return call && { call, token: asked.resumeToken }
    }
    if (asked.type === "join") {
      const sessionId = yield* host.phone?.admit(asked.request) ?? Effect.undefined
      if (sessionId === undefined) return undefined
      yield* route(sessionId)
      const call = yield* resumes.join(sessionId, host.start(asked.request))
      return call && { call, token: undefined }
    }
    yield* route()
    if (yield* host.isOverloaded) return yield* sessionError("AtCapacity", "The process is overloaded")
    const call = yield* calls.open(Effect.andThen(place.passToCall(asked.resumable), host.start(asked.request)))
    const token = asked.resumable
      ? yield* Effect.onError(resumes.issueToken(call), () => calls.end(call, "start_failed"))
      : undefined
    return { call, token }
  })

  /** The session's two streams, to their ends. */
  const relay = (session: Session.Session, afterSequence: number | undefined): Effect.Effect<End> => {
    const { events } = wire
    const told =
      events === undefined
        ? Effect.void
        : Stream.runForEach(session.events({ afterSequence, audio: events.audio }), (event) =>
            Effect.sync(() => events.send(event))
          ).pipe(Effect.catchTag("JournalError", () => Effect.void))
    // The output fails as the session does, and then the events and the end's reason say why.
    const played = session.forEachOutput(wire.output).pipe(
      Effect.catchIf(
        (error) => !(error instanceof SessionError && error.reason._tag.startsWith("Output")),
        () => Effect.void
      )
    )
    // Events may have to come from a slow store, which must not keep the client from learning of the end.
    const overdue = Effect.andThen(session.awaitEnd, Effect.sleep(bounds.abortTimeout))
    return Effect.raceFirst(Effect.all([played, told], { concurrency: 2 }), overdue).pipe(
      Effect.andThen(session.awaitEnd),
      Effect.map(({ error, reason }) => ({
        reason,
        message: error && messageAt(reason, error)
      })),
      Effect.catchCause((cause) => {
        host.onError(Cause.squash(cause))
        return Effect.succeed({ reason: "session_stream_ended", message: "The server failed" })
      })
    )
  }

  /** The client is told before the host's hooks and finalizers are waited for, as those may take any time. */
  const leave = (call: HostedCall, end: End) =>
    end.reason === "socket_closed" && call.tokenHash !== undefined && inbox.stopReason === undefined
      ? calls.park(call)
      : calls.end(call, end.reason, () => part(end))

  const attend = Effect.fnUntraced(function* ({ call, token }: Begun, asked: Opening<Request>, rank: number) {
    const { session } = call
    const hook = Effect.raceFirst(
      Effect.suspend(() => host.onStarted(session)),
      session.awaitEnd
    ).pipe(
      Effect.catchCause((cause) => Effect.sync(() => host.onError(Cause.squash(cause)))),
      Scope.provide(call.scope)
    )
    const end = yield* calls.hold(
      call,
      rank,
      Effect.gen(function* () {
        wire.started(session, token)
        yield* playAgain(call.unplayed?.chunks ?? [], session, wire.output)
        if (asked.type === "start") yield* Effect.forkIn(hook, call.scope)
        if (asked.type === "join") host.phone?.onJoined(asked.request, session)
        const after = asked.type === "resume" ? asked.afterSequence : undefined
        return yield* Effect.raceAllFirst([inbox.run(session), relay(session, after), lost])
      }).pipe(Effect.ensuring(Effect.sync(() => (call.unplayed = wire.unplayed))))
    )
    if (end !== undefined) yield* leave(call, end)
    return { ...(end ?? { reason: "replaced" }), sessionId: session.id }
  })

  // A client that has no session yet hears what a draining server says, so that one that is resuming tries again.
  let onInterruption = shuttingDown

  /** An interruption ends the call, and the client still gets its last events and its own reason. */
  const seeOff = Effect.fnUntraced(function* (call: HostedCall, attending: Fiber.Fiber<End>) {
    yield* Scope.close(call.scope, Exit.void)
    const end = yield* Effect.timeoutOption(Fiber.join(attending), bounds.abortTimeout)
    onInterruption = Option.getOrElse(end, () => ({ reason: "owner_revoked" }))
  })

  const converse: Effect.Effect<End> = Effect.gen(function* () {
    if (!hasRoom) return atCapacity
    const turnAway = Effect.as(host.onAddressFull, addressFull)
    if (!place.isAdmitted) return yield* turnAway
    const late: Loss = { reason: "start_timeout", message: `No session was asked for within ${bounds.startTimeout} ms` }
    const asked = yield* Effect.raceAllFirst([
      Deferred.await(opening),
      guard.lost,
      Effect.as(Effect.sleep(bounds.startTimeout), late)
    ])
    if ("reason" in asked) return asked
    if (!(asked.type === "resume" && resumes.isHere(asked.sessionId)) && !place.claim()) return yield* turnAway
    const rank = calls.nextRank()

    // The result is caught as it comes, since a start-up that ignores interruption may yet give a session.
    const begun = Deferred.makeUnsafe<Begun | undefined, unknown>()
    const starting = yield* Effect.forkDetach(
      Effect.onExit(begin(asked), (exit) => Deferred.done(begun, exit)),
      { startImmediately: true }
    )
    // A call that was being resumed waits for its client to try again, unless the client has stopped it.
    const unwanted =
      asked.type === "start"
        ? Effect.map(Deferred.await(begun), (made) => made?.call)
        : Effect.suspend(() =>
            asked.type === "join" || inbox.stopReason === undefined ? Effect.undefined : resumes.find(asked, undefined)
          )
    const abort = Fiber.interrupt(starting).pipe(
      Effect.andThen(unwanted),
      Effect.flatMap((call) => (call ? calls.end(call, inbox.stopReason ?? "socket_closed") : Effect.void)),
      Effect.ignoreCause,
      Effect.forkDetach
    )
    const stopOverdue = Effect.map(inbox.stopOverdue, (reason): Loss => ({ reason }))
    const first = yield* Effect.onInterrupt(
      Effect.raceAllFirst([Effect.exit(Deferred.await(begun)), lost, stopOverdue]),
      () => abort
    )
    if (!Exit.isExit(first)) {
      part(first)
      const stopped = yield* Effect.timeoutOption(Effect.flatMap(abort, Fiber.await), bounds.abortTimeout)
      return { ...first, cleanup: Option.isSome(stopped) ? "settled" : "unconfirmed" }
    }
    if (Exit.isFailure(first)) {
      const error = Cause.squash(first.cause)
      if (error === addressFull) return yield* turnAway
      const loss = lossOf(error, asked.type === "resume")
      if (loss.reason.endsWith("_failed")) host.onStartFailed(error)
      return loss
    }
    if (first.value === undefined) return cannotResume
    const { call } = first.value
    place.release()
    return yield* Effect.acquireUseRelease(
      Effect.forkChild(attend(first.value, asked, rank), { startImmediately: true }),
      Fiber.join,
      (attending, exit) => (Exit.hasInterrupts(exit) ? seeOff(call, attending) : Effect.void)
    )
  })

  const end = yield* Effect.onExit(converse, (exit) =>
    Effect.sync(() => part(Exit.isSuccess(exit) ? exit.value : onInterruption))
  )
  return { reason: end.reason, sessionId: end.sessionId, cleanup: end.cleanup ?? "settled" }
}, Effect.scoped)
