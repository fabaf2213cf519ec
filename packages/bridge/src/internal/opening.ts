/**
 * The first part of a connection: it waits for the client to ask, and starts or finds its call.
 */
import { Cause, Deferred, Effect, Exit, Fiber, Option } from "effect"
import { sessionError } from "#protocol/checks"
import type { End, Opened, Parts } from "./connectionParts.ts"
import type { Loss } from "./guard.ts"
import { addressFull, cannotResume, lossOf, orStop } from "./losses.ts"
import type { Opening } from "./wire.ts"
import { Workers } from "./workers.ts"

const begin = Effect.fnUntraced(function* <Request>({ host, place }: Parts<Request>, asked: Opening<Request>) {
  const { calls, resumes } = host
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

export const open = Effect.fnUntraced(function* <Request>(
  parts: Parts<Request>,
  opening: Effect.Effect<Opening<Request>>
): Effect.fn.Return<End | Opened<Request>> {
  const { guard, host, inbox, part, place } = parts
  const { bounds, calls, resumes } = host
  const turnAway = Effect.as(host.onAddressFull, addressFull)
  if (!place.isAdmitted) return yield* turnAway
  const late: Loss = { reason: "start_timeout", message: `No session was asked for within ${bounds.startTimeout} ms` }
  const asked = yield* Effect.raceAllFirst([opening, guard.lost, Effect.as(Effect.sleep(bounds.startTimeout), late)])
  if ("reason" in asked) return asked
  if (!(asked.type === "resume" && resumes.isHere(asked.sessionId)) && !place.claim()) return yield* turnAway
  const rank = calls.nextRank()

  // The result is caught as it comes, since a start-up that ignores interruption may yet give a session.
  const begun = Deferred.makeUnsafe<Pick<Opened<Request>, "call" | "token"> | undefined, unknown>()
  const starting = yield* Effect.forkDetach(
    Effect.onExit(begin(parts, asked), (exit) => Deferred.done(begun, exit)),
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
  const lost = Effect.map(guard.lost, (loss) => orStop(loss, inbox.stopReason))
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
  place.release()
  return { ...first.value, asked, rank }
})
