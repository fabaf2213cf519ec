/**
 * What the caller hears when the model cannot go on, instead of a line that drops.
 */
import { Cause, type Duration, Effect, type Scope } from "effect"
import type { SessionError } from "effect-duplex/protocol"
import { messageOf } from "#common/text"
import type { Clip } from "./HostSpeech.ts"
import { awaitOrAbandon } from "./internal/base/deadlines.ts"
import { checkDuration } from "./internal/base/limits.ts"
import { checkClip } from "./internal/media/clips.ts"
import type { Session, SessionEnd } from "./Session.ts"

export interface Options<R> {
  /** Audio to play to the caller. It needs no provider, and cannot be interrupted. */
  readonly clip?: Clip | undefined
  /** The clip's words, for the transcript. */
  readonly text?: string | undefined
  /** Runs after the clip, while the line is still open. It runs also if the caller hangs up during the clip. */
  readonly onFailure?: ((end: SessionEnd) => Effect.Effect<unknown, unknown, R>) | undefined
  /** How long the hook may take. Default 30 seconds. */
  readonly timeout?: Duration.Input | undefined
}

const warn = (cause: string) => Effect.annotateLogs(Effect.logWarning("A failure message did not finish"), { cause })

/**
 * Until the scope closes, plays the clip and runs the hook before a provider failure ends the session: no answer after
 * every retry, no new connection, or a refusal. The end reason stays that of the failure.
 */
export const attach = Effect.fnUntraced(function* <R = never>(
  session: Session,
  { clip, onFailure, text, timeout = "30 seconds" }: Options<R>
): Effect.fn.Return<void, SessionError, R | Scope.Scope> {
  const { ending } = session["~parts"]
  const timeoutMs = yield* checkDuration("timeout", timeout)
  if (clip !== undefined) yield* checkClip(clip)
  const fork = Effect.runForkWith(yield* Effect.context<R>())

  const lastWords = Effect.fnUntraced(function* (end: SessionEnd) {
    if (clip !== undefined) {
      yield* Effect.catch(session.play(clip, { text, interruptible: false, meanwhile: "drop", cutIn: true }), (error) =>
        error.reason._tag === "Ended" ? Effect.void : warn(error.message)
      )
    }
    if (onFailure === undefined) return
    const exit = yield* awaitOrAbandon(
      Effect.suspend(() => onFailure(end)),
      timeoutMs
    )
    if (exit === undefined) yield* warn(`The hook took over ${timeoutMs} ms (timeout)`)
    else if (exit._tag === "Failure") yield* warn(messageOf(Cause.squash(exit.cause)))
  })

  // A failure is told from inside a provider's callback, which has to return first.
  const start = (end: SessionEnd) => fork(Effect.andThen(Effect.yieldNow, lastWords(end)))
  yield* Effect.acquireRelease(
    Effect.sync(() => void (ending.beforeFailure = start)),
    () => Effect.sync(() => ending.beforeFailure === start && (ending.beforeFailure = undefined))
  )
})
