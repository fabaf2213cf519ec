import { type Handler, on } from "../wire.ts"
import type { Commands } from "./commands.ts"
import * as Frames from "./frames.ts"
import type { Responses } from "./responses.ts"

/**
 * A model that called a tool while no one was attached waits for the result in silence. The vendor lists no items, but
 * the last can be found by adding one after it. The session drops a call that it has had before.
 */
export const findMissedCall = (commands: Commands, responses: Responses): Readonly<Record<string, Handler>> => {
  let bookmark: string | undefined
  let last: string | undefined

  return {
    "session.updated": () => void (bookmark ??= commands.bookmark()),
    "conversation.item.added": on(Frames.ItemAdded, ({ item, previous_item_id }) => {
      if (bookmark === undefined || item.id !== bookmark) return
      commands.remove(bookmark)
      last = previous_item_id ?? undefined
      if (last !== undefined) commands.retrieve(last)
    }),
    "conversation.item.retrieved": on(Frames.ItemEvent, ({ item }) => {
      const isMissed = item.id === last && item.type === "function_call" && item.status === "completed"
      // The item's id stands in for its unknown response, so that no other result waits for this call's.
      if (isMissed) responses.itemDone(item, last)
    })
  }
}
