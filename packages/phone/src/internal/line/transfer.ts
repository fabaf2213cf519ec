import { Deferred, Effect, Option, Schema } from "effect"
import type { SessionEvent } from "effect-duplex/protocol"
import type { TransferOptions, TransferResult } from "../../Line.ts"
import type { PhoneError } from "../../PhoneError.ts"
import type { CallStream, Transfer } from "../carrier.ts"
import type { Destinations } from "../destinations.ts"
import { checker, checkWait, phoneError, Words } from "../errors.ts"
import {
  durable,
  isInDoubt,
  isTransferred,
  nextRequest,
  outcomeOf,
  record,
  requestsOf,
  settling,
  whileOpen
} from "../requests.ts"
import { lastWords } from "./lastWords.ts"
import type { CallTether, LineParts } from "./tether.ts"

type Asked = SessionEvent<"phone.requested">

const checkSummary = checker("summary", Schema.UndefinedOr(Words(1000)))

const maxRingMs = 600_000

/** For the carrier to tell the outcome, beyond the ringing and the summary. */
const slackMs = 20_000

/** Slow speech has about ten characters a second. */
const msPerCharacter = 100

/** For the carrier to say why, once the caller is back; or to act on a request that it did not answer. */
const lagMs = 2000

const reasons: Readonly<Record<string, string>> = { busy: "the line was busy", no_answer: "nobody answered" }

/** Hands the caller to someone else, and takes them back if that fails. */
export const makeTransfers = (parts: LineParts, tether: CallTether, destinations: Destinations) => {
  const { call, control, fork, session } = parts
  const { state, waitFor } = session.control

  const transferOf = ({ sequence, summary, to = "" }: Asked, ringMs: number): Transfer => ({
    reference: `${session.id}.${sequence}`,
    to,
    ringMs,
    summary,
    earlierCallIds: requestsOf(session).flatMap(({ settled }) => settled?.carrierCallId ?? [])
  })

  const awaitOutcome = (carrier: NonNullable<typeof control.transfer>, transfer: Transfer, streams: number) => {
    const isBack = waitFor(() => tether.streams() > streams)
    const limitMs = transfer.ringMs + (transfer.summary?.length ?? 0) * msPerCharacter + slackMs
    return Effect.raceFirst(
      carrier.outcome(call, transfer),
      Effect.as(Effect.andThen(isBack, Effect.sleep(lagMs)), { outcome: "failed" } as const)
    ).pipe(
      Effect.timeoutOrElse({
        duration: limitMs,
        orElse: () => phoneError("Timeout", `The carrier did not say how the transfer went within ${limitMs} ms`)
      })
    )
  }

  const begin = (carrier: NonNullable<typeof control.transfer>, stream: CallStream, transfer: Transfer) => {
    const streams = tether.streams()
    const hasLeft = waitFor(() => !(tether.hasStream() && tether.streams() === streams))
    tether.sendAway("transfer")
    return Effect.catch(carrier.begin(stream, transfer), (error) =>
      Effect.flatMap(isInDoubt(error) ? Effect.timeoutOption(hasLeft, lagMs) : Effect.succeedNone, (left) => {
        if (Option.isSome(left)) return Effect.void
        tether.sendAway(undefined)
        return Effect.fail(error)
      })
    )
  }

  /** The tool's result is logged first. */
  const finish = Effect.andThen(
    Effect.timeoutOption(
      waitFor(() => state.openCalls === 0),
      lagMs
    ),
    session.close("transferred")
  )

  const tell = (why: string) =>
    session.requestTurn({ guidance: `The transfer did not go through: ${why}. Tell the caller, and offer other help.` })

  /** A transfer goes on if its tool is stopped. The model is then told from here, as it is when no tool asked. */
  const follow = (asked: Asked, run: Effect.Effect<TransferResult, PhoneError>, isAwaited: () => boolean) => {
    const result = Deferred.makeUnsafe<TransferResult, PhoneError>()
    const conclude = Effect.fnUntraced(function* () {
      const exit = yield* Effect.exit(settling(session, asked, whileOpen(session, run)))
      const isTold = isAwaited()
      yield* Deferred.done(result, exit)
      const outcome = exit._tag === "Success" ? exit.value.outcome : "failed"
      if (isTransferred(outcome)) yield* finish
      else if (!isTold) yield* Effect.ignore(tell(reasons[outcome] ?? "it could not be connected"))
    })
    fork(conclude())
    return whileOpen(session, Deferred.await(result))
  }

  return {
    /** Goes on with a transfer that another node began. */
    resume(asked: Asked): void {
      if (control.transfer === undefined) return
      const isRunAgain = () => state.isRunning(asked.correlationId ?? "")
      tether.sendAway("transfer")
      void follow(asked, awaitOutcome(control.transfer, transferOf(asked, maxRingMs), 0), isRunAgain)
    },

    transfer: Effect.fnUntraced(function* (
      given: string,
      options: TransferOptions,
      alone: <A>(effect: Effect.Effect<A, PhoneError>) => Effect.Effect<A, PhoneError>
    ): Effect.fn.Return<TransferResult, PhoneError> {
      const carrier = control.transfer
      if (carrier === undefined) return yield* phoneError("Unsupported", `The carrier ${call.carrier} cannot transfer`)
      const to = yield* destinations.check(given, options.anywhere)
      const summary = yield* checkSummary(options.summary)
      if (summary !== undefined && carrier.isBlind === true) {
        return yield* phoneError("Unsupported", `The carrier ${call.carrier} cannot give a summary`)
      }
      const ringMs = yield* checkWait("timeout", options.timeout ?? "20 seconds", 5)
      const { earlier, ...ids } = yield* nextRequest(session, "transfer")
      if (earlier !== undefined) {
        return { outcome: (yield* outcomeOf(session, earlier)).outcome as TransferResult["outcome"] }
      }

      let isAwaited = ids.toolCallId !== undefined
      const ask = Effect.gen(function* () {
        yield* whileOpen(session, lastWords(session))
        const stream = yield* tether.current
        yield* destinations.take(session)
        return yield* Effect.flatMap(record(session, { action: "transfer", to, summary }, ids), (asked) => {
          const [transfer, streams] = [transferOf(asked, ringMs), tether.streams()]
          session.control.stopHold()
          const run = durable(session).pipe(
            Effect.andThen(() => begin(carrier, stream, transfer)),
            Effect.andThen(awaitOutcome(carrier, transfer, streams))
          )
          return follow(asked, run, () => isAwaited)
        })
      })
      const { outcome } = yield* Effect.onInterrupt(alone(ask), () => Effect.sync(() => (isAwaited = false)))
      return { outcome }
    })
  }
}
