import { setFlagsFromString } from "node:v8"
import { Effect } from "effect"

/**
 * V8 counts a server's short-lived buffers against a heap limit that it sets barely above the live heap, and then runs a
 * full collection every second. This lets the heap grow by half first, unless Node was started with another choice.
 */
export const spaceOutCollections = Effect.sync(() => {
  const isSet = process.execArgv.some((flag) => /^--heap.growing.percent/.test(flag))
  if (!isSet) setFlagsFromString("--heap-growing-percent=50")
})
