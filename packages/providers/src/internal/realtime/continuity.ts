import type { ConnectOptions } from "effect-duplex"
import { fitHistory, transcriptOf } from "../history.ts"
import type { Outbox } from "../wire.ts"
import type { Billing } from "./billing.ts"
import type { Commands } from "./commands.ts"
import type { Dialect } from "./dialect.ts"

/** A handle is the seconds billed so far, and the conversation's id. */
export const parseHandle = (handle: string | undefined) => {
  const [, seconds, conversationId] = /^(\S+) (.+)$/.exec(handle ?? "") ?? []
  return conversationId === undefined ? undefined : { conversationId, seconds: Number(seconds) }
}

/** How a connection takes up the conversation of the last one, and leaves it for the next. */
export const makeContinuity = (
  dialect: Dialect,
  session: ConnectOptions,
  out: Outbox,
  { billing, commands }: { readonly billing: Billing; readonly commands: Commands }
) => {
  const wanted = parseHandle(session.resumeHandle)
  let conversationId = wanted?.conversationId

  const offer = () => {
    if (dialect.resumes && conversationId !== undefined) {
      out.emit({ type: "provider.resumable", handle: `${billing.seconds()} ${conversationId}` })
    }
  }

  const recall = () => {
    // Half of the smallest context among these models, at three bytes a token.
    const history = fitHistory(session.history, 400, 48_000)
    if (!dialect.billsItems) history.forEach((item) => commands.recall(item))
    else if (history.length > 0) commands.recall({ role: "system", text: transcriptOf(history) })
  }

  return {
    offer,
    conversationIs: (id: string) => void (conversationId = id),

    /** A vendor that no longer has the conversation starts another without a word. */
    configured() {
      if (wanted !== undefined && wanted.conversationId === conversationId) billing.continueFrom(wanted.seconds)
      else recall()
      offer()
    }
  }
}
