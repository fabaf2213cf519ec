/**
 * The second part of a connection: it relays its call, until one of the two ends.
 */
import { Cause, Effect, Scope, Stream } from "effect"
import type { Session } from "effect-duplex"
import { JournalError, SessionError } from "effect-duplex/protocol"
import { hold, type HostedCall } from "./calls.ts"
import type { End, Opened, Parts } from "./connectionParts.ts"
import { orStop } from "./losses.ts"
import { playAgain } from "./unplayed.ts"

const messageAt = (reason: string, error: Error) => {
  // The call ended well, and its last records are waiting for the store.
  if (error instanceof JournalError && reason !== "storage_error" && reason !== "taken_over") return undefined
  const isLimit = error instanceof SessionError && error.reason._tag === "LimitExceeded"
  return isLimit ? "The call has reached a limit" : "The call failed"
}

/** The session's two streams, to their ends. */
const relay = <Request>(
  { host, wire }: Parts<Request>,
  session: Session.Session,
  afterSequence: number | undefined
): Effect.Effect<End> => {
  const { events } = wire
  const told =
    events &&
    Stream.runForEach(session.events({ afterSequence, audio: events.audio }), (event) =>
      Effect.sync(() => events.send(event))
    ).pipe(Effect.catchTag("JournalError", () => Effect.void))
  // The output fails as the session does, and then the events and the end's reason say why.
  const played = session.forEachOutput(wire.output).pipe(
    Effect.catchIf(
      (error) => !(error instanceof SessionError && error.reason._tag.startsWith("Output")),
      () => Effect.void
    )
  )
  const both =
    told &&
    Effect.raceFirst(
      Effect.all([played, told], { concurrency: 2 }),
      // Events may have to come from a slow store, which must not keep the client from learning of the end.
      Effect.andThen(session.awaitEnd, Effect.sleep(host.bounds.abortTimeout))
    )
  return (both ?? played).pipe(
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
const leave = <Request>({ host: { calls }, inbox, part }: Parts<Request>, call: HostedCall, end: End) =>
  end.reason === "socket_closed" && call.tokenHash !== undefined && inbox.stopReason === undefined
    ? calls.park(call)
    : calls.end(call, end.reason, () => part(end))

const forkHook = <Request>({ host }: Parts<Request>, { scope, session }: HostedCall) =>
  Effect.raceFirst(
    Effect.suspend(() => host.onStarted(session)),
    session.awaitEnd
  ).pipe(
    Effect.catchCause((cause) => Effect.sync(() => host.onError(Cause.squash(cause)))),
    Scope.provide(scope),
    Effect.forkIn(scope)
  )

/** Joins the client to the call. `settle` is told when the connection is lost. */
const join = Effect.fnUntraced(function* <Request>(
  parts: Parts<Request>,
  { asked, call, token }: Opened<Request>,
  settle: (end: End) => void
) {
  const { guard, host, inbox, wire } = parts
  const { session } = call
  wire.started(session, token)
  yield* playAgain(call.unplayed?.chunks ?? [], session, wire.output)
  if (asked.type === "start") yield* forkHook(parts, call)
  if (asked.type === "join") host.phone?.onJoined(asked.request, session)
  inbox.start(session, yield* Effect.context())
  guard.whenLost((loss) => settle(orStop(loss, inbox.stopReason)))
})

export const attend = Effect.fnUntraced(function* <Request>(parts: Parts<Request>, opened: Opened<Request>) {
  const { asked, call, rank } = opened
  const end = yield* hold<End>(call, rank, (settle) =>
    Effect.flatMap(join(parts, opened, settle), () =>
      relay(parts, call.session, asked.type === "resume" ? asked.afterSequence : undefined)
    ).pipe(
      Effect.ensuring(
        Effect.sync(() => {
          parts.inbox.finish()
          call.unplayed = parts.wire.unplayed
        })
      )
    )
  )
  if (end !== undefined) yield* leave(parts, call, end)
  return { ...(end ?? { reason: "replaced" }), sessionId: call.session.id }
})
