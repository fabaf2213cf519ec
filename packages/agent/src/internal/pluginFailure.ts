import { Cause, Effect, Predicate } from "effect"
import type { SessionEvent } from "effect-duplex/protocol"
import { asText, excerpt, messageOf } from "#common/text"
import type { Session } from "#harness"
import { sessionError } from "#protocol/checks"

/** What fails because the call or its log has ended is no fault of the plugin's. */
const isOfEnd = (error: unknown) =>
  Predicate.isTagged(error, "JournalError") ||
  (Predicate.hasProperty(error, "reason") && Predicate.isTagged(error.reason, "Ended"))

/** Logs a plugin's failure, in the call's log and the server's, and ends the call unless the plugin is to be skipped. */
export const failPlugin = Effect.fnUntraced(function* (
  name: string,
  session: Session.Session,
  cause: Cause.Cause<unknown>,
  action: SessionEvent<"plugin.failed">["action"]
) {
  const why = excerpt(messageOf(Cause.squash(cause)), 2000)
  const error = sessionError("PluginFailed", `The plugin ${name} failed: ${why}`)
  const isOpen = session.control.record({ type: "plugin.failed", name, error: why, action }) !== undefined
  if (!isOpen && isOfEnd(Cause.squash(cause))) return undefined
  if (isOpen && action === "end") {
    yield* Effect.forkDetach(Effect.ignore(session.close("plugin_failed", { error })), { startImmediately: true })
  } else yield* Effect.logWarning(asText(`In the call ${session.id}: ${error.message}`))
  if (action === "suspend") session.control.suspend()
  return error
})

/** For a step whose failure the call can do without: it is a line in the server's log. */
export const warnOfFailure =
  (session: Session.Session, what: string) =>
  <R>(step: Effect.Effect<unknown, unknown, R>): Effect.Effect<unknown, never, R> =>
    Effect.catchCause(step, (cause) => {
      const error = Cause.squash(cause)
      if (Cause.hasInterruptsOnly(cause) || (!session.control.state.isOpen && isOfEnd(error))) return Effect.void
      return Effect.logWarning(asText(`In the call ${session.id}: ${what} failed: ${excerpt(messageOf(error), 2000)}`))
    })
