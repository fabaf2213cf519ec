import { Recent } from "#common/recent"
import type { Outbox } from "../wire.ts"

/** How long a transcript with no status must stand unrevised, on a vendor that revises them. */
const settleMs = 300
const remembered = 128

/** Emits the settled transcript of each of the caller's items, once. */
export const makeCallerWords = (out: Outbox, revises = false) => {
  const emitted = new Recent<string, string>(remembered)
  const pending = new Map<string, { readonly text: string; readonly dueAt: number }>()

  const settle = (streamId: string, text: string) => {
    pending.delete(streamId)
    if (text.trim() === "") return emitted.has(streamId) ? undefined : out.emit({ type: "speech.ignored", streamId })
    if (emitted.get(streamId) === text) return
    emitted.set(streamId, text)
    out.emit({ type: "transcript", role: "user", text, streamId })
  }

  const settleDue = (now: number) => {
    for (const [streamId, { dueAt, text }] of pending) {
      if (dueAt <= now || pending.size > remembered) settle(streamId, text)
    }
  }

  return {
    /** Takes the whole text so far. */
    revise(streamId: string, given: string, status: string | undefined, now: number) {
      const text = given.trim() === "" ? (pending.get(streamId)?.text ?? "") : given
      if (status === "completed" || (status === undefined && !revises)) return settle(streamId, text)
      // A draft that trails the final text must not replace it.
      if (status === "in_progress" && emitted.has(streamId)) return
      pending.set(streamId, { text, dueAt: status === "in_progress" ? Infinity : now + settleMs })
      settleDue(now)
    },
    deadline() {
      let at = Infinity
      if (pending.size > 0) for (const { dueAt } of pending.values()) at = Math.min(at, dueAt)
      return at
    },
    /** `Infinity` settles all that is pending. */
    settleDue
  }
}
