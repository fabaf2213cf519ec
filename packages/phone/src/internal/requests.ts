/**
 * What is asked of a line is in the log before the carrier has it, and a tool that is run again gets its first outcome.
 */
import { Effect, Option } from "effect"
import { type LineRequest, type Session, Tool } from "effect-duplex"
import type { EventBody, SessionEvent } from "effect-duplex/protocol"
import { type PhoneError, phoneError } from "../PhoneError.ts"

type Asked = Omit<EventBody<"phone.requested">, "type" | "requestId">
export type Settlement = Omit<EventBody<"phone.settled">, "type" | "requestId" | "action">

const maxRequests = 1000

/** How many requests each tool call has made in this process. A second run counts from 1 again, and so finds its own. */
const counts = new WeakMap<Session.Session, Map<string, number>>()

export const requestsOf = (session: Session.Session): ReadonlyArray<LineRequest> => session.control.state.lineRequests

const ended = () => phoneError("Ended", "The call has ended")

/** Gives `effect` up when the session ends. */
export const whileOpen = <A, E, R>(session: Session.Session, effect: Effect.Effect<A, E, R>) =>
  Effect.suspend((): Effect.Effect<A, E | PhoneError, R> => {
    const { state } = session.control
    if (!state.isOpen) return Effect.fail(ended())
    return Effect.raceFirst(effect, Effect.andThen(session.control.ending, Effect.fail(ended())))
  })

/** The id of the next such request, and the request itself if an earlier run of this tool call made it. */
export const nextRequest = Effect.fnUntraced(function* (session: Session.Session, action: string) {
  const toolCallId = Option.getOrUndefined(yield* Effect.serviceOption(Tool.Call))?.callId
  if (toolCallId === undefined) return { requestId: undefined, toolCallId, earlier: undefined }
  const made = counts.get(session) ?? new Map<string, number>()
  const key = `${toolCallId}:${action}`
  counts.set(session, made.set(key, (made.get(key) ?? 0) + 1))
  const requestId = `${key}:${made.get(key)}`
  return { requestId, toolCallId, earlier: requestsOf(session).find(({ asked }) => asked.requestId === requestId) }
})

/** Logs a request. It is not yet durable. */
export const record = (
  session: Session.Session,
  asked: Asked,
  ids: { readonly requestId?: string | undefined; readonly toolCallId?: string | undefined } = {}
): Effect.Effect<SessionEvent<"phone.requested">, PhoneError> =>
  Effect.suspend(() => {
    const { length } = requestsOf(session)
    if (length >= maxRequests) {
      return Effect.fail(phoneError("LimitExceeded", `A call may ask ${maxRequests} things of its line`))
    }
    const requestId = ids.requestId ?? `request-${length + 1}`
    const recorded = session.control.record(
      { type: "phone.requested", requestId, ...asked },
      { correlationId: ids.toolCallId }
    )
    return recorded === undefined ? Effect.fail(ended()) : Effect.succeed(recorded)
  })

export const durable = (session: Session.Session) =>
  Effect.mapError(session.flush, () =>
    session.control.state.isOpen
      ? phoneError("Refused", "It could not be recorded just now, so it was not done")
      : ended()
  )

/** Logs a request's outcome, unless it has one. A session that is ending leaves it open, for a resume. */
export const settle = (session: Session.Session, asked: SessionEvent<"phone.requested">, settlement: Settlement) => {
  const { action, correlationId, id: causationId, requestId } = asked
  const isOpen = requestsOf(session).some((each) => each.asked.requestId === requestId && each.settled === undefined)
  if (isOpen) {
    session.control.record({ type: "phone.settled", requestId, action, ...settlement }, { causationId, correlationId })
  }
}

/** Whether a transfer's outcome means that the caller is no longer ours. */
export const isTransferred = (outcome: string | undefined): boolean =>
  outcome === "answered" || outcome === "handed_over"

/** Runs `work` for a request, and logs how it ended. */
export const settling = <A extends Settlement, R>(
  session: Session.Session,
  asked: SessionEvent<"phone.requested">,
  work: Effect.Effect<A, PhoneError, R>
) =>
  work.pipe(
    Effect.tap(({ carrierCallId, count, outcome }) =>
      Effect.sync(() => settle(session, asked, { outcome, carrierCallId, count }))
    ),
    Effect.tapError((error) =>
      Effect.sync(() =>
        settle(session, asked, { outcome: error.isInDoubt ? "unknown" : "error", error: error.message })
      )
    ),
    Effect.onInterrupt(() => Effect.sync(() => settle(session, asked, { outcome: "interrupted" })))
  )

/** The logged outcome of a request that an earlier run made, once it has one. */
export const outcomeOf = Effect.fnUntraced(function* (session: Session.Session, request: LineRequest) {
  const { waitFor } = session.control
  yield* whileOpen(
    session,
    waitFor(() => request.settled !== undefined)
  )
  const { error, outcome = "unknown", carrierCallId } = request.settled ?? {}
  if (outcome === "error") return yield* phoneError("Refused", error ?? "The carrier refused")
  if (outcome !== "unknown" && outcome !== "interrupted") return { outcome, carrierCallId }
  return yield* phoneError("OutcomeUnknown", "The server stopped while this was under way. It is not tried again")
})
