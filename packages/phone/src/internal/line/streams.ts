/**
 * A phone call outlives its stream. This follows the streams as they come and go, and hangs up when the session ends.
 */
import { Effect, Struct } from "effect"
import type { Session } from "effect-duplex"
import type { Carrier } from "../../Carrier.ts"
import type { PhoneCall } from "../../Line.ts"
import { type PhoneError, phoneError } from "../../PhoneError.ts"
import { isUnexpected } from "../apology.ts"
import { isTransferred, settle, whileOpen } from "../requests.ts"

export interface LineParts {
  readonly session: Session.Session
  readonly call: PhoneCall
  readonly carrier: Carrier["Service"]
  /** Runs something for as long as the call lasts. A failure goes to `onError`. */
  readonly fork: (effect: Effect.Effect<unknown, unknown>) => void
  readonly onError: (error: unknown) => void
  /** Fails as `InUse` if the line is doing something else. */
  readonly alone: <A, R>(effect: Effect.Effect<A, PhoneError, R>) => Effect.Effect<A, PhoneError, R>
}

/** A caller who has heard nothing for longer than this is spoken to when the stream is back. */
const noticeableMs = 1000

const afterOutage =
  "The line dropped for a moment. The caller may have missed your last words, and you theirs. Say so in a few words, and go on from where you were."

/** For a stream that is on its way. */
const streamTimeoutMs = 5000

/** The wait before each question to the carrier about a call that has no stream. */
const askAfterMs = [0, 250, 500, 1000]

export const makeStreams = ({ call, carrier, fork, onError, session }: LineParts, reconnectsWithinMs: number) => {
  const { recheck, state, waitFor } = session.control
  let stream: Carrier.LiveCall | undefined
  let count = 0
  /** Why the stream is to end, if we have sent the call elsewhere. It holds until the next stream. */
  let sentAway: "keys" | "transfer" | undefined
  let isOver = false
  let wasCut = false

  const hungUp = Effect.gen(function* () {
    for (let asked = count === 0 ? askAfterMs.length : 0; ; asked++) {
      yield* Effect.sleep(askAfterMs[asked] ?? 1000)
      if (!(yield* Effect.orElseSucceed(carrier.isLive(call.carrierCallId), () => true))) break
    }
    isOver = true
    return "caller_hung_up"
  })

  const givenUp = Effect.gen(function* () {
    yield* waitFor(() => state.openLineRequest?.asked.action !== "transfer")
    yield* Effect.sleep(reconnectsWithinMs)
    return "line_failed"
  })

  const lost = Effect.gen(function* () {
    if (stream !== undefined && state.isOpen && state.hasUnheardSpeech) {
      wasCut = true
      fork(session.interrupt)
    }
    stream = undefined
    recheck()
    const reason = yield* Effect.raceFirst(hungUp, givenUp)
    const open = state.openLineRequest
    if (open === undefined) return reason
    // A short talk with the person who answered can be over before the carrier has told of the answer.
    if (open.asked.action === "transfer") {
      const settled = waitFor(() => open.settled !== undefined)
      yield* Effect.timeoutOption(settled, "2 seconds")
    }
    settle(session, open.asked, { outcome: "caller_left" })
    return isTransferred(open.settled?.outcome) ? "transferred" : reason
  })

  const ended = Effect.gen(function* () {
    const end = yield* session.awaitEnd
    const isTriedAgain = end.reason === "storage_error" && carrier.connectsOnce !== true
    // Another node has the call, or will be given it.
    const goesOn = end.reason === "session_suspended" || end.reason === "taken_over" || isTriedAgain
    if (isOver || goesOn || sentAway === "transfer") return
    isOver = true
    const apologises = isUnexpected(end) && !state.hasApologised
    yield* Effect.catch(carrier.hangUp(call.carrierCallId, apologises), (failed) => Effect.sync(() => onError(failed)))
  })

  return {
    lost,
    ended,
    count: () => count,
    isConnected: () => stream !== undefined,
    sendAway: (why: typeof sentAway) => void (sentAway = why),

    /** What the last node sent and the caller never got is written off. */
    onResumed() {
      wasCut = state.hasUnheardSpeech
      if (wasCut) session.control.dropUnheard()
    },

    /** `isNew`: the call has just begun, and is yet to be greeted. */
    onStream(next: Carrier.LiveCall, isNew: boolean) {
      const facts = Struct.pick(next, ["carrier", "carrierCallId", "direction", "from", "to", "answeredBy"])
      // A vendor that has the audio went on talking with the caller, unless it was never asked to begin.
      const silentMs = state.vendorHasAudio && state.hasAgentSpoken ? 0 : state.nowMs - state.callerSentAtMs
      const isOutage = sentAway === undefined && silentMs > noticeableMs
      const isAgentIdle = !state.isAnswerOwed && state.openCalls === 0 && state.openLineRequest === undefined
      stream = next
      count++
      sentAway = undefined
      if (!state.isOpen) return
      session.control.record({ type: "phone.connected", ...facts })
      if (!isNew && isAgentIdle && next.answeredBy !== "machine" && (wasCut || isOutage)) {
        fork(session.requestTurn({ guidance: state.hasAgentSpoken ? afterOutage : undefined }))
      }
      wasCut = false
    },

    /** The stream that the call has, or is about to get. */
    current: waitFor(() => stream !== undefined).pipe(
      Effect.timeoutOption(streamTimeoutMs),
      Effect.flatMap(() => Effect.fromNullishOr(stream)),
      Effect.mapError(() => phoneError("Refused", "The carrier has not connected the call")),
      (connected) => whileOpen(session, connected)
    )
  }
}

export type Streams = ReturnType<typeof makeStreams>
