import type { EventBody } from "effect-duplex/protocol"
import { makePassages, type Passage } from "#history/fragments"
import { Recent } from "#common/recent"
import { endExcerpt, shorten } from "#common/text"
import type { Outbox } from "../wire.ts"

/** A session that has the tool of this name does the model's delegated work itself. */
export const delegateName = "delegated_request"

/** How long a delegation waits for the transcript of the speech that led to it. */
const transcriptMs = 400
const maxPassages = 20
const maxPassageLength = 2000

/**
 * Turns delegations to the client into calls of the host's tool. The vendor says only that there is work, so the
 * request is the caller's latest words.
 */
export const makeClientDelegation = (out: Outbox) => {
  const passages = makePassages()
  const recent = new Recent<Passage | object, Pick<Passage, "role" | "text">>(maxPassages)
  const waiting = new Map<string, { readonly offsetMs: number; readonly dueAt: number }>()
  let heardThroughMs = 0

  return {
    heard(fragment: EventBody<"transcript.fragment">, now: number) {
      const passage = passages.add(fragment, now)
      recent.set(passage, passage)
      if (fragment.role === "user") heardThroughMs = passage.endMs
    },
    typed: (text: string) => void recent.set({}, { role: "user", text: shorten(text, 4 * maxPassageLength) }),
    delegated(delegationId: string, offsetMs: number, now: number) {
      waiting.set(delegationId, { offsetMs, dueAt: now + transcriptMs })
    },
    /** Makes the calls that are due, and says when to look again. */
    advance(now: number): number {
      for (const [callId, { dueAt, offsetMs }] of waiting) {
        if (now < dueAt && heardThroughMs < offsetMs) return dueAt
        waiting.delete(callId)
        const conversation = Array.from(recent.values(), ({ role, text }) => ({
          role,
          text: endExcerpt(text, maxPassageLength).trim()
        }))
        const request = conversation.findLast(({ role }) => role === "user")?.text ?? ""
        out.emit({ type: "tool.requested", call: { callId, name: delegateName, arguments: { request, conversation } } })
      }
      return Infinity
    }
  }
}
