import { excerpt, messageOf } from "#common/text"
import type { Outbox } from "../wire.ts"
import type { Floor } from "./floor.ts"
import type { Item } from "./frames.ts"

const maxRunning = 64
const patienceMs = 60_000

/** Calls of the MCP servers that the vendor talks to. It runs them, and says nothing of the result until it is asked. */
export const makeHostedCalls = (out: Outbox, floor: Floor) => {
  const running = new Map<string, { readonly item: Item; readonly dueAt: number }>()

  const tell = ({ error, name }: Item, toolId: string, phase: "started" | "completed") => {
    const failure = error == null ? undefined : excerpt(messageOf(error), 2000)
    const work = { type: "backend.response", responseId: toolId, phase } as const
    if (phase === "started") out.emit(work)
    out.emit({ type: "backend.tool", responseId: toolId, toolId, name: name ?? undefined, phase, error: failure })
    if (phase === "completed") out.emit(work)
  }

  const done = (item: Item) => {
    if (item.id == null || !running.delete(item.id)) return
    tell(item, item.id, "completed")
    if (running.size === 0) floor.want()
  }

  return {
    done,
    added(item: Item, now: number) {
      if (item.type !== "mcp_call" || item.id == null || running.has(item.id) || running.size >= maxRunning) return
      running.set(item.id, { item, dueAt: now + patienceMs })
      tell(item, item.id, "started")
    },
    /** Gives up what has taken too long, and says when to look again. */
    advance(now: number): number {
      for (const { dueAt, item } of running.values()) {
        if (now < dueAt) return dueAt
        done({ ...item, error: `The hosted tool gave no result within ${patienceMs / 1000} s` })
      }
      return Infinity
    }
  }
}
