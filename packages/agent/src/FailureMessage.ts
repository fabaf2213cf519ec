/**
 * What the caller hears when the model cannot go on, instead of a line that drops.
 */
import { type Duration, Effect, Fiber } from "effect"
import { type HookContext, type AnyResult, runHook } from "#common/hook"
import { HostSpeech, type Session } from "#harness"
import { checkDuration, checkKeys } from "#protocol/checks"
import { warnOfFailure } from "./internal/pluginFailure.ts"
import { attacher } from "./internal/attacher.ts"
import type * as Plugin from "./Plugin.ts"

export interface Options<R> {
  /** Audio to play to the caller. It needs no provider, and cannot be interrupted. */
  readonly clip?: HostSpeech.Clip | undefined
  /** The clip's words, for the transcript. */
  readonly text?: string | undefined
  /** Runs after the clip, while the line is still open. It runs also if the caller hangs up during the clip. */
  readonly onFailure?: ((end: Session.SessionEnd, context: HookContext) => AnyResult<R>) | undefined
  /** How long the hook may take. Default 30 seconds. */
  readonly timeout?: Duration.Input | undefined
}

const checked = Effect.fnUntraced(function* (options: Options<unknown>) {
  yield* checkKeys(options, ["clip", "text", "onFailure", "timeout"])
  if (options.clip !== undefined) yield* HostSpeech.checkClip(options.clip)
  return yield* checkDuration("timeout", options.timeout ?? "30 seconds")
})

const prepare = Effect.fnUntraced(function* <R>(options: Options<R>, session: Session.Session) {
  const { clip, onFailure, text } = options
  const [timeoutMs, services] = [yield* checked(options), yield* Effect.context<R>()]
  const warn = warnOfFailure(session, "The failure message")

  const lastWords = Effect.fnUntraced(function* (end: Session.SessionEnd) {
    if (clip !== undefined) {
      yield* warn(session.play(clip, { text, interruptible: false, meanwhile: "drop", cutIn: true }))
    }
    if (onFailure === undefined) return
    // A hook that will not be interrupted is left behind.
    yield* Effect.acquireUseRelease(
      Effect.forkDetach(
        Effect.provideContext(
          runHook((context) => onFailure(end, context)),
          services
        )
      ),
      (hook) =>
        warn(
          Effect.timeoutOrElse(Fiber.join(hook), {
            duration: timeoutMs,
            orElse: () => Effect.fail(`The hook took over ${timeoutMs} ms (timeout)`)
          })
        ),
      (hook) => Effect.sync(() => hook.interruptUnsafe())
    )
  })
  const remove = session.control.beforeEnd((end, modelFailed) =>
    modelFailed ? { lastWords: lastWords(end) } : undefined
  )
  yield* Effect.addFinalizer(() => Effect.sync(remove))
})

/**
 * Plays the clip and runs the hook before a failure of the model ends the call: no answer after every retry, no new
 * connection, or a refusal. The end reason stays that of the failure.
 */
export const make = <R = never>(options: Options<R>): Plugin.Plugin<NoInfer<R>> => ({
  name: "failure message",
  sideEffects: options.onFailure !== undefined,
  check: checked(options),
  attach: (session) => prepare(options, session)
})

/** Attaches it to one session, for the scope. */
export const attach = attacher(make)
