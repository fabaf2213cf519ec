import { Effect } from "effect"
import { asText, excerpt } from "#common/text"
import { isFailure } from "#history/failed"
import type { SessionEnd } from "../../model/session.ts"

/** One line of the server's log. A call that a limit or a budget ended gets a warning, and a fault an error. */
export const logFailure = (sessionId: string, { error, reason }: SessionEnd): Effect.Effect<void> => {
  const cause = error === undefined ? "" : `: ${excerpt(error.message, 1000)}`
  const line = asText(`The call ${sessionId} ended as ${reason}${cause}`)
  return isFailure(reason) ? Effect.logError(line) : Effect.logWarning(line)
}
