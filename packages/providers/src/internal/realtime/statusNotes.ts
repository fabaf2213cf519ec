import type { ProviderCommand } from "effect-duplex"
import { parseStatusNote } from "#harness/tools/statusNote"
import { Recent } from "#common/recent"

type Context = Extract<ProviderCommand, { type: "context" }>

/** A call that is answered sooner than this needs no notes: the model hardly has time to ask again. */
const quickMs = 2000

/** For a vendor that bills each item. A note that a call is running waits, and is dropped if the call is quick. */
export const makeStatusNotes = (send: (context: Context) => void) => {
  const waiting = new Map<string, { readonly context: Context; readonly dueAt: number }>()
  const noted = new Recent<string, true>(1024)

  return {
    add(context: Context, now: number) {
      const note = context.kind === "background" ? parseStatusNote(context.text) : undefined
      if (note === undefined) return send(context)
      const { callId, status } = note
      waiting.delete(callId)
      if (status === "running" && !noted.has(callId)) return void waiting.set(callId, { context, dueAt: now + quickMs })
      if (status === "awaiting_approval") noted.set(callId, true)
      // Any other status comes with a result, and is needed only to replace an earlier note.
      if (noted.has(callId)) send(context)
    },
    /** Sends what is due, and says when to look again. */
    advance(now: number): number {
      for (const [callId, { context, dueAt }] of waiting) {
        if (now < dueAt) return dueAt
        waiting.delete(callId)
        noted.set(callId, true)
        send(context)
      }
      return Infinity
    }
  }
}
