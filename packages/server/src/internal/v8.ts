/**
 * V8's settings for a process that holds calls.
 */
import { setFlagsFromString } from "node:v8"
import { runInNewContext } from "node:vm"
import { Effect } from "effect"

/**
 * Two habits of V8 cause a full collection every few seconds. It counts short-lived buffers against a heap limit that it
 * sets barely above the live heap: this lets the heap grow by 40% first, unless Node was started with another choice. And
 * after a rush of calls it takes some short-lived objects for long-lived ones, which then keep their audio alive.
 */
export const spaceOutCollections = Effect.sync(() => {
  const isSet = process.execArgv.some((flag) => /^--heap.growing.percent/.test(flag))
  if (!isSet) setFlagsFromString("--heap-growing-percent=40")
  setFlagsFromString("--no-allocation-site-pretenuring")
})

/**
 * For a process that has one core to itself. V8's four marking threads would take four fifths of that core for the length
 * of a full collection. Marking on the main thread, and only as it allocates, leaves speech half as late or less.
 *
 * It must run before the process starts threads of its own. V8 cannot safely change over in the middle of a collection,
 * and only this thread's can be finished first.
 */
export const collectOnMainThread = Effect.sync(() => {
  setFlagsFromString("--expose-gc")
  runInNewContext("gc()")
  setFlagsFromString("--no-concurrent-marking --no-incremental-marking-task")
  if (!("gc" in globalThis)) setFlagsFromString("--no-expose-gc")
})

/** By the major version of V8, which renames these flags and complains of one that it does not know. */
const soonerFlags: Readonly<Record<string, string>> = {
  11: "--interrupt-budget=8000",
  12: "--invocation-count-for-turbofan=400"
}

/**
 * A call runs hundreds of small functions a few times a second each, which by V8's defaults stay unoptimised for minutes.
 * This has them optimised eight times sooner, and without two passes that cost more than they gain on such code. It is
 * for after the start-up, whose code runs only once.
 */
export const optimiseSooner = Effect.sync(() => {
  const flag = soonerFlags[Number.parseInt(process.versions.v8)]
  if (flag !== undefined) setFlagsFromString(`${flag} --no-turbo-loop-peeling --no-turbo-inline-array-builtins`)
})
