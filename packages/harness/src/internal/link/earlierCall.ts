import { Effect } from "effect"
import type { StoreError } from "effect-duplex/protocol"
import type { EventStore } from "../../EventStore.ts"
import type { HistoryItem } from "../../VoiceProvider.ts"
import { recall } from "../journal/Journal.ts"
import { SessionState } from "../state/SessionState.ts"
import { conversationOf } from "./historyForNewConnection.ts"

/** An earlier call as history for a new one. It is read from its own log each time, so erasing it leaves no copy. */
export const earlierCall = Effect.fnUntraced(function* (
  store: EventStore["Service"],
  sessionId: string
): Effect.fn.Return<ReadonlyArray<HistoryItem>, StoreError> {
  const state = new SessionState()
  const last = yield* recall(store, sessionId, state)
  const items = conversationOf(state, "Its outcome is not known.")
  if (last === undefined || items.length === 0) return []
  const endedAt = new Date(last.recordedAtMs).toJSON()
  const text = `All of the above was an earlier call with this caller, which ended at ${endedAt}. They have rung again, and a new call begins here. Do not answer or redo anything above unless they ask.`
  return [...items, { role: "system", text }]
})
