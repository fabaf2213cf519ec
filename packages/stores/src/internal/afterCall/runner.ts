import { Cause, Clock, Effect, Result } from "effect"
import type { Note } from "#harness"
import { Fold, Report } from "effect-duplex/history"
import { runHook } from "#common/hook"
import { toJson } from "#common/json"
import { withPrivateSpans } from "#common/spans"
import { excerpt, messageOf } from "#common/text"
import { invalid } from "#protocol/checks"
import type { EndedCall } from "../../AfterCall.ts"
import type { Hook } from "./options.ts"

const maxNoteBytes = 256 * 1024

/** A claim outlasts its try by this long, for the write of the result and for clocks that differ. */
const marginMs = 15_000

/** The wait after a failure doubles from 5 seconds to an hour. */
const backoffMs = (attempts: number) => Math.min(5000 * 2 ** (attempts - 1), 3_600_000)

type Outcome = Pick<Note, "dueAtMs" | "value" | "error" | "failed">

/** The work was done, so a result that cannot be kept does not make it run again. */
const outcomeOf = (result: unknown): Outcome =>
  result === undefined
    ? {}
    : Result.match(toJson(result, maxNoteBytes), {
        onSuccess: (value) => ({ value }),
        onFailure: ({ message }) => ({ error: `It ran, but its result ${message}` })
      })

const givenUp = (attempts: number, cause: string): Outcome => ({
  failed: true,
  error: `It failed after ${attempts} ${attempts === 1 ? "try" : "tries"}: ${cause}`
})

/** Tries of a hook on a session. The note is first written as a claim that lapses, so other processes keep off. */
export const makeHookRunner = <R>({ maxAttempts, name, notes, prices, read, run, timeoutMs }: Hook<R>) => {
  const invoke = (call: Omit<EndedCall, "signal">) =>
    runHook<unknown, R>((context) => run({ ...call, signal: context.signal }, context)).pipe(
      Effect.scoped,
      withPrivateSpans
    )

  const attempt = (sessionId: string, attempts: number, isLast: boolean) =>
    Fold.run(() => Report.make({ prices }), read(sessionId, { pcm: false })).pipe(
      Effect.flatMap((report) =>
        invoke({ sessionId, report, idempotencyKey: `${name}:${sessionId}:${report.startedAtMs}`, attempt: attempts })
      ),
      Effect.timeoutOrElse({
        duration: timeoutMs,
        orElse: () => Effect.fail(`It took over ${timeoutMs} ms (timeout)`)
      }),
      Effect.map(outcomeOf),
      Effect.catchCause((cause) =>
        Effect.map(Clock.currentTimeMillis, (now): Outcome => {
          const error = excerpt(messageOf(Cause.squash(cause)), 4000)
          return isLast ? givenUp(attempts, error) : { dueAtMs: now + backoffMs(attempts), error }
        })
      )
    )

  const tell = (sessionId: string, { attempts, error, failed }: Note) => {
    const line = failed
      ? Effect.logError("An after-call hook has failed, and is not tried again. Run it with: duplex retry")
      : Effect.logWarning("An after-call hook failed")
    return Effect.annotateLogs(line, { hook: name, sessionId, attempt: attempts, cause: error })
  }

  /** The try that follows `last`. It gives the note that it left, or nothing if another process came first. */
  const tryAfter = Effect.fnUntraced(function* (sessionId: string, last: Note | undefined, isLast: boolean) {
    const now = yield* Clock.currentTimeMillis
    const claim = { name, version: (last?.version ?? 0) + 1, attempts: (last?.attempts ?? 0) + 1 }
    if (!(yield* notes.write(sessionId, { ...claim, dueAtMs: now + timeoutMs + marginMs }))) return undefined
    const next = { ...claim, version: claim.version + 1 }
    // A process that is stopping hands the call back, so that the next need not wait for the claim to lapse.
    const handBack = notes
      .write(sessionId, { ...next, dueAtMs: now })
      .pipe(Effect.interruptible, Effect.timeout("2 seconds"), Effect.ignore)
    const outcome = yield* Effect.onInterrupt(attempt(sessionId, claim.attempts, isLast), () => handBack)
    const note: Note = { ...next, ...outcome }
    return (yield* notes.write(sessionId, note)) ? note : undefined
  })

  const noteOf = (sessionId: string) =>
    Effect.map(notes.read(sessionId), (all) => all.find((note) => note.name === name))

  /** Tries the hook if it is due. The result is when to look at the session again, if at all. */
  const tryIfDue = Effect.fnUntraced(
    function* (sessionId: string) {
      const last = yield* noteOf(sessionId)
      const now = yield* Clock.currentTimeMillis
      if (last !== undefined && (last.dueAtMs ?? Infinity) > now) return last.dueAtMs
      const { attempts = 0, error, version = 0 } = last ?? {}
      let note: Note | undefined
      // A claim with no outcome: the hook itself may be what kills its process.
      if (attempts >= maxAttempts && error === undefined) {
        note = { name, version: version + 1, attempts, ...givenUp(attempts, "its process stopped during the last") }
        if (!(yield* notes.write(sessionId, note))) note = undefined
      } else note = yield* tryAfter(sessionId, last, attempts + 1 >= maxAttempts)
      if (note === undefined) return now + timeoutMs + marginMs
      if (note.error !== undefined) yield* tell(sessionId, note)
      return note.dueAtMs
    },
    // The call was deleted meanwhile.
    Effect.catchReason("StoreError", "NotFound", () => Effect.undefined)
  )

  /** One more try of a hook that has failed. */
  const tryAgain = Effect.fnUntraced(function* (sessionId: string) {
    const last = yield* noteOf(sessionId)
    if (last === undefined) return yield* invalid(`The hook ${name} has not run for it`)
    if (last.failed !== true) {
      return yield* invalid(`The hook ${name} ${last.dueAtMs === undefined ? "is done" : "is still being tried"}`)
    }
    const note = yield* tryAfter(sessionId, last, true)
    if (note === undefined) return yield* invalid("Another process is running the hook")
    if (note.failed) return yield* invalid(note.error ?? "")
  })

  return { tryIfDue, tryAgain }
}
