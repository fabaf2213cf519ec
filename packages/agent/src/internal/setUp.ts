import { Cause, Deferred, Effect, Fiber } from "effect"
import type { SessionError } from "effect-duplex/protocol"
import { runHook } from "#common/hook"
import type { Session } from "#harness"
import type { AnswerOptions } from "../Agent.ts"
import * as Plugin from "../Plugin.ts"
import type { Agent } from "./definition.ts"
import { failPlugin, warnOfFailure } from "./pluginFailure.ts"

/** How long a plugin's set-up may keep the caller waiting. */
const timeout = "30 seconds"

/**
 * Attaches an agent's plugins, and waits for them. One that speaks needs the caller, so the wait ends there, or with
 * `needsCaller`, and the rest goes on beside the call. A new call then gets its `onStarted`.
 */
export const setUp = Effect.fnUntraced(function* (
  { onSession, onStarted, plugins = [] }: Agent,
  session: Session.Session,
  { needsCaller = Effect.never, resume = false }: AnswerOptions
) {
  const all = onSession === undefined ? plugins : [...plugins, Plugin.make("onSession", { attach: onSession })]
  const isPutOn = Deferred.makeUnsafe<void>()
  const late = Effect.timeoutOrElse(Deferred.await(isPutOn), {
    duration: timeout,
    orElse: () => Effect.fail(`It took over ${timeout} to attach`)
  }).pipe(Effect.andThen(Effect.never))

  const attach = (plugin: Plugin.Plugin) =>
    Effect.catchCause(
      Effect.raceFirst(Plugin.attach(plugin, session), late),
      (cause): Effect.Effect<void, SessionError> => {
        if (Cause.hasInterruptsOnly(cause)) return Effect.interrupt
        // A fault of this node's must not end a call that is under way, and another may take it.
        const action =
          plugin.onFailure === "skip" ? "skip" : resume && !Deferred.isDoneUnsafe(isPutOn) ? "suspend" : "end"
        return Effect.flatMap(failPlugin(plugin.name, session, cause, action), (error) =>
          error === undefined || action === "skip" ? Effect.void : Effect.andThen(session.awaitEnd, error)
        )
      }
    )

  const attached = Fiber.joinAll(
    yield* Effect.forEach(all, (plugin) => Effect.forkScoped(attach(plugin), { startImmediately: true }))
  )
  if (all.length > 0) {
    yield* Effect.raceAllFirst([attached, needsCaller, session.control.waitFor((state) => state.isHostSpeaking)])
  }
  yield* Deferred.succeed(isPutOn, undefined)
  if (resume || onStarted === undefined) return

  const greet = Effect.flatMap(Effect.isSuccess(attached), (isReady) =>
    isReady ? runHook((context) => onStarted(session, context)) : Effect.void
  )
  yield* Effect.forkScoped(warnOfFailure(session, "onStarted")(Effect.raceFirst(greet, session.awaitEnd)))
})
