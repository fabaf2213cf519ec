import { Clock, Deferred, Effect, Exit, Fiber, Option, Scope } from "effect"
import { SessionError } from "effect-duplex/protocol"
import { stopwatch } from "#audio/time"
import type { ClientSocket } from "../ClientSocket.ts"
import { attend } from "./attending.ts"
import type { HostedCall } from "./calls.ts"
import type { End, Host } from "./connectionParts.ts"
import { Guard, type Loss } from "./guard.ts"
import type { Outcome } from "./host.ts"
import { Inbox } from "./inbox.ts"
import { atCapacity, closeCodes, shuttingDown } from "./losses.ts"
import { open } from "./opening.ts"
import type { Place } from "./places.ts"
import type { Connection, Opening, Wire } from "./wire.ts"

/** One connection, from its first frame to its close. */
export const serveConnection = Effect.fnUntraced(function* <Request>(
  socket: ClientSocket,
  makeWire: (connection: Connection<Request>) => Effect.Effect<Wire, never, Scope.Scope>,
  host: Host<Request>,
  { hasRoom, place }: { readonly hasRoom: boolean; readonly place: Place }
): Effect.fn.Return<Outcome, never, Scope.Scope> {
  const { bounds } = host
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
    played: inbox.played.bind(inbox),
    text: inbox.text.bind(inbox),
    stop: (reason) => (isOpened() ? inbox.stop(reason || "client_stopped") : guard.lose("client_stopped"))
  })
  guard.listen(wire.receive)

  const part = ({ message, reason }: Loss) =>
    guard.part(reason, closeCodes.get(reason) ?? 1000, () => {
      if (message !== undefined) wire.error(message)
      wire.closed(reason)
    })

  const parts = { host, place, guard, inbox, wire, part }

  // A client that has no session yet hears what a draining server says, so that one that is resuming tries again.
  let onInterruption = shuttingDown

  /** An interruption ends the call, and the client still gets its last events and its own reason. */
  const seeOff = (call: HostedCall, attending: Fiber.Fiber<End>) =>
    Scope.close(call.scope, Exit.void).pipe(
      Effect.andThen(Effect.timeoutOption(Fiber.join(attending), bounds.abortTimeout)),
      Effect.map((end) => void (onInterruption = Option.getOrElse(end, () => ({ reason: "owner_revoked" }))))
    )

  const converse: Effect.Effect<End> = Effect.flatMap(
    open(parts, Deferred.await(opening)),
    (opened): Effect.Effect<End> =>
      "reason" in opened
        ? Effect.succeed(opened)
        : Effect.acquireUseRelease(
            Effect.forkChild(attend(parts, opened), { startImmediately: true }),
            Fiber.join,
            (attending, exit) => (Exit.hasInterrupts(exit) ? seeOff(opened.call, attending) : Effect.void)
          )
  )

  const end = yield* Effect.onExit(hasRoom ? converse : Effect.succeed<End>(atCapacity), (exit) =>
    Effect.sync(() => part(Exit.isSuccess(exit) ? exit.value : onInterruption))
  )
  return { reason: end.reason, sessionId: end.sessionId, cleanup: end.cleanup ?? "settled" }
}, Effect.scoped)
