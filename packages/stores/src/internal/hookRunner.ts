import { Cause, Clock, Effect, Result } from "effect"
import type { EventStore, Note } from "effect-duplex"
import { Fold, Report } from "effect-duplex/history"
import type { StoreError } from "effect-duplex/protocol"
import { toJson } from "#common/json"
import { excerpt, messageOf } from "#common/text"
import type { Options } from "../AfterCall.ts"

interface Hook<R> extends Pick<Options<R>, "name" | "run" | "prices"> {
  readonly timeoutMs: number
  readonly notes: NonNullable<EventStore["Service"]["notes"]>
  readonly read: EventStore["Service"]["read"]
}

const maxNoteBytes = 256 * 1024

/** A claim outlasts its try by this long, for the write of the result and for clocks that differ. */
const marginMs = 15_000

/** The wait after a failure doubles from 5 seconds to an hour. */
const backoffMs = (attempts: number) => Math.min(5000 * 2 ** (attempts - 1), 3_600_000)

type Outcome = Pick<Note, "dueAtMs" | "value" | "error">

/** The work was done, so a result that cannot be kept does not make it run again. */
const outcomeOf = (result: unknown): Outcome =>
  result === undefined
    ? {}
    : Result.match(toJson(result, maxNoteBytes), {
        onSuccess: (value) => ({ value }),
        onFailure: ({ message }) => ({ error: `It ran, but its result ${message}` })
      })

/**
 * Gives one try of a hook on a session. The note is first written as a claim that lapses, so other processes keep off
 * until then. The result is when to look at the session again, if at all.
 */
export const makeHookRunner = <R>({ name, notes, prices, read, run, timeoutMs }: Hook<R>) => {
  const attempt = (sessionId: string, attempts: number) =>
    Fold.run(() => Report.make({ prices }), read(sessionId, { pcm: false })).pipe(
      Effect.flatMap((report) =>
        run({ sessionId, report, idempotencyKey: `${name}:${sessionId}:${report.startedAtMs}`, attempt: attempts })
      ),
      Effect.timeoutOrElse({
        duration: timeoutMs,
        orElse: () => Effect.fail(`It took over ${timeoutMs} ms (timeout)`)
      }),
      Effect.map(outcomeOf),
      Effect.catchCause((cause) =>
        Effect.map(Clock.currentTimeMillis, (now): Outcome => ({
          dueAtMs: now + backoffMs(attempts),
          error: excerpt(messageOf(Cause.squash(cause)), 4000)
        }))
      )
    )

  return Effect.fnUntraced(
    function* (sessionId: string): Effect.fn.Return<number | undefined, StoreError, R> {
      const last = (yield* notes.read(sessionId)).find((note) => note.name === name)
      const now = yield* Clock.currentTimeMillis
      if (last !== undefined && (last.dueAtMs ?? Infinity) > now) return last.dueAtMs
      const [version, attempts] = [(last?.version ?? 0) + 1, (last?.attempts ?? 0) + 1]
      const dueAtMs = now + timeoutMs + marginMs
      if (!(yield* notes.write(sessionId, { name, version, attempts, dueAtMs }))) return dueAtMs

      const settle = (outcome: Outcome) => notes.write(sessionId, { name, version: version + 1, attempts, ...outcome })
      // A process that is stopping hands the call back, so that the next need not wait for the claim to lapse.
      const handBack = Effect.ignore(Effect.timeout(Effect.interruptible(settle({ dueAtMs: now })), "2 seconds"))
      const outcome = yield* Effect.onInterrupt(attempt(sessionId, attempts), () => handBack)
      if (outcome.error !== undefined) {
        const about = { hook: name, sessionId, attempt: attempts, cause: outcome.error }
        yield* Effect.annotateLogs(Effect.logWarning("An after-call hook failed"), about)
      }
      return (yield* settle(outcome)) ? outcome.dueAtMs : dueAtMs
    },
    // The call was deleted meanwhile.
    Effect.catchReason("StoreError", "NotFound", () => Effect.undefined)
  )
}
