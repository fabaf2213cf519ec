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

export class Streams {
  count = 0
  /** Why the stream is to end, if we have sent the call elsewhere. It holds until the next stream. */
  sentAway: "keys" | "transfer" | undefined = undefined
  #stream: Carrier.LiveCall | undefined = undefined
  #isOver = false
  #wasCut = false
  readonly #parts: LineParts
  readonly #reconnectsWithinMs: number

  constructor(parts: LineParts, reconnectsWithinMs: number) {
    this.#parts = parts
    this.#reconnectsWithinMs = reconnectsWithinMs
  }

  get isConnected(): boolean {
    return this.#stream !== undefined
  }

  /** The stream that the call has, or is about to get. */
  get current(): Effect.Effect<Carrier.LiveCall, PhoneError> {
    const { session } = this.#parts
    return session.control
      .waitFor(() => this.isConnected)
      .pipe(
        Effect.timeoutOption(streamTimeoutMs),
        Effect.flatMap(() => Effect.fromNullishOr(this.#stream)),
        Effect.mapError(() => phoneError("Refused", "The carrier has not connected the call")),
        (connected) => whileOpen(session, connected)
      )
  }

  /** Runs while the call has no stream, and gives a reason to end the session once none will come. */
  get lost(): Effect.Effect<string> {
    const { fork, session } = this.#parts
    const { recheck, state, waitFor } = session.control
    const givenUp = waitFor(() => state.openLineRequest?.asked.action !== "transfer").pipe(
      Effect.andThen(Effect.sleep(this.#reconnectsWithinMs)),
      Effect.as("line_failed")
    )
    return Effect.gen({ self: this }, function* () {
      if (this.isConnected && state.isOpen && state.hasUnheardSpeech) {
        this.#wasCut = true
        fork(session.interrupt)
      }
      this.#stream = undefined
      recheck()
      const reason = yield* Effect.raceFirst(this.#hungUp(), givenUp)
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
  }

  /** Hangs up once the session is over, unless the call goes on without it. */
  get ended(): Effect.Effect<void> {
    const { call, carrier, onError, session } = this.#parts
    return Effect.flatMap(session.awaitEnd, (end) => {
      const isTriedAgain = end.reason === "storage_error" && carrier.connectsOnce !== true
      // Another node has the call, or will be given it.
      const goesOn = end.reason === "session_suspended" || end.reason === "taken_over" || isTriedAgain
      if (this.#isOver || goesOn || this.sentAway === "transfer") return Effect.void
      this.#isOver = true
      const apologises = isUnexpected(end) && !session.control.state.hasApologised
      return Effect.catch(carrier.hangUp(call.carrierCallId, apologises), (failed) =>
        Effect.sync(() => onError(failed))
      )
    })
  }

  /** What the last node sent and the caller never got is written off. */
  onResumed(): void {
    const { control } = this.#parts.session
    this.#wasCut = control.state.hasUnheardSpeech
    if (this.#wasCut) control.dropUnheard()
  }

  /** `isNew`: the call has just begun, and is yet to be greeted. */
  onStream(next: Carrier.LiveCall, isNew: boolean): void {
    const { fork, session } = this.#parts
    const { state } = session.control
    const facts = Struct.pick(next, ["carrier", "carrierCallId", "direction", "from", "to", "answeredBy"])
    // A vendor that has the audio went on talking with the caller, unless it was never asked to begin.
    const silentMs = state.vendorHasAudio && state.hasAgentSpoken ? 0 : state.nowMs - state.callerSentAtMs
    const isOutage = this.sentAway === undefined && silentMs > noticeableMs
    const isAgentIdle = !state.isAnswerOwed && state.openCalls === 0 && state.openLineRequest === undefined
    this.#stream = next
    this.count++
    this.sentAway = undefined
    if (!state.isOpen) return
    session.control.record({ type: "phone.connected", ...facts })
    if (!isNew && isAgentIdle && next.answeredBy !== "machine" && (this.#wasCut || isOutage)) {
      fork(session.requestTurn({ guidance: state.hasAgentSpoken ? afterOutage : undefined }))
    }
    this.#wasCut = false
  }

  #hungUp(): Effect.Effect<string> {
    const { call, carrier } = this.#parts
    return Effect.gen({ self: this }, function* () {
      for (let asked = this.count === 0 ? askAfterMs.length : 0; ; asked++) {
        yield* Effect.sleep(askAfterMs[asked] ?? 1000)
        if (!(yield* Effect.orElseSucceed(carrier.isLive(call.carrierCallId), () => true))) break
      }
      this.#isOver = true
      return "caller_hung_up"
    })
  }
}
