import { Deferred, Effect, Option, Schema } from "effect"
import type { SessionEvent } from "effect-duplex/protocol"
import type { Carrier } from "../../Carrier.ts"
import type { TransferOptions, TransferResult } from "../../Line.ts"
import { type PhoneError, phoneError } from "../../PhoneError.ts"
import { checker, checkWait, within, Words } from "../checks.ts"
import type { Destinations } from "../destinations.ts"
import { durable, isTransferred, nextRequest, outcomeOf, record, requestsOf, settling, whileOpen } from "../requests.ts"
import { lastWords } from "./lastWords.ts"
import type { LineParts, Streams } from "./streams.ts"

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
export const makeTransfers = (parts: LineParts, streams: Streams, destinations: Destinations) => {
  const { alone, call, fork, session } = parts
  const carrier = parts.carrier.transfer
  const { state, waitFor } = session.control

  const transferOf = ({ sequence, summary, to = "" }: Asked, ringMs: number): Carrier.Transfer => ({
    reference: `${session.id}.${sequence}`,
    to,
    ringMs,
    summary,
    earlierCallIds: requestsOf(session).flatMap(({ settled }) => settled?.carrierCallId ?? [])
  })

  const awaitOutcome = ({ outcome }: NonNullable<typeof carrier>, transfer: Carrier.Transfer, before: number) => {
    const isBack = waitFor(() => streams.count > before)
    const limitMs = transfer.ringMs + (transfer.summary?.length ?? 0) * msPerCharacter + slackMs
    return Effect.raceFirst(
      outcome(call, transfer),
      Effect.as(Effect.andThen(isBack, Effect.sleep(lagMs)), { outcome: "failed" } as const)
    ).pipe(within(limitMs, "The carrier did not say how the transfer went"))
  }

  const begin = (request: Effect.Effect<unknown, PhoneError>) => {
    const before = streams.count
    const hasLeft = waitFor(() => !(streams.isConnected && streams.count === before))
    streams.sentAway = "transfer"
    return Effect.catch(request, (error) =>
      Effect.flatMap(error.isInDoubt ? Effect.timeoutOption(hasLeft, lagMs) : Effect.succeedNone, (left) => {
        if (Option.isSome(left)) return Effect.void
        streams.sentAway = undefined
        return Effect.fail(error)
      })
    )
  }

  /** The tool's result is logged first. */
  const finish = waitFor(() => state.openCalls === 0).pipe(
    Effect.timeoutOption(lagMs),
    Effect.andThen(session.close("transferred"))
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
      if (carrier === undefined) return
      const isRunAgain = () => state.isRunning(asked.correlationId ?? "")
      streams.sentAway = "transfer"
      void follow(asked, awaitOutcome(carrier, transferOf(asked, maxRingMs), 0), isRunAgain)
    },

    transfer: Effect.fnUntraced(function* (given: string, options: TransferOptions = {}) {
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
        const stream = yield* streams.current
        yield* destinations.take(session)
        return yield* Effect.flatMap(record(session, { action: "transfer", to, summary }, ids), (asked) => {
          const [transfer, before] = [transferOf(asked, ringMs), streams.count]
          session.control.stopHold()
          const run = durable(session).pipe(
            Effect.andThen(() => begin(Effect.suspend(() => carrier.begin(stream, transfer)))),
            Effect.andThen(awaitOutcome(carrier, transfer, before))
          )
          return follow(asked, run, () => isAwaited)
        })
      })
      const { outcome } = yield* Effect.onInterrupt(alone(ask), () => Effect.sync(() => (isAwaited = false)))
      return { outcome }
    })
  }
}
