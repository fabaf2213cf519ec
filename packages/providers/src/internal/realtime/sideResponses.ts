import { Predicate, type Schema } from "effect"
import { Recent } from "#common/recent"
import { on } from "../wire.ts"
import * as Frames from "./frames.ts"

/** Text responses that the host asks for outside the conversation. They are billed, and are not the agent's words. */
export const makeSideResponses = (bill: (done: Frames.ResponseEvent) => void) => {
  const ids = new Recent<unknown, true>(64)
  let asked = 0

  return {
    sent({ response, type }: Schema.JsonObject) {
      if (type !== "response.create" || !Predicate.isObject(response) || response.conversation !== "none") return
      if (JSON.stringify(response.output_modalities) === '["text"]') asked++
    },

    /** Says whether a frame belongs to one. */
    takes(frame: Schema.JsonObject): boolean {
      if (asked === 0 && ids.size === 0) return false
      const response = Predicate.isObject(frame.response) ? frame.response : undefined
      if (frame.type === "response.created" && asked > 0 && response?.conversation_id === null) {
        asked--
        ids.set(response.id, true)
      }
      const id = response?.id ?? frame.response_id
      if (id === undefined || !ids.has(id)) return false
      if (frame.type === "response.done" && ids.delete(id)) on(Frames.ResponseEvent, bill)(frame, 0)
      return true
    }
  }
}
