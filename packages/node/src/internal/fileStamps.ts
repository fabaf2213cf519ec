import { statSync } from "node:fs"
import { Effect } from "effect"
import { makeStamp, type Stamp, type Stamper } from "#stores/jsonl/stamps"

/** How long the event loop is held at a time. */
const sliceMs = 2

const stampOf = (path: string, nowMs: number) => {
  try {
    const stats = statSync(path, { throwIfNoEntry: false })
    return stats && makeStamp(stats.ino, stats.size, stats.ctimeMs, nowMs)
  } catch {
    return undefined
  }
}

/** Synchronous calls, in slices: through the thread pool, a look at every log costs several times as much. */
export const stampFiles: Stamper = Effect.fnUntraced(function* (paths) {
  const stamps: Array<Stamp | undefined> = []
  let sliceAtMs = Date.now()
  for (const path of paths) {
    const nowMs = Date.now()
    stamps.push(stampOf(path, nowMs))
    if (Math.abs(nowMs - sliceAtMs) < sliceMs) continue
    yield* Effect.yieldNow
    sliceAtMs = Date.now()
  }
  return stamps
})
