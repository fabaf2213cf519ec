import { Effect } from "effect"
import { stopwatch } from "#audio/time"
import { Alarm } from "./alarm.ts"

const everyMs = 150

/** A turn of the event loop that takes longer than a frame of audio makes every call late. */
const lateMs = 20

/** It is behind once so many of the last five looks were late, which one long pause cannot cause. */
const lateLooks = 3

/** A loop that has just caught up has no room to spare. */
const restMs = 2000

/** With fewer calls than this it is not they who hold the loop up, and refusing another would help nobody. */
const leastSessions = 10

/** Notices that the event loop is falling behind, by how late a timer rings. It sleeps while there are few calls. */
export const makeLoopWatch = Effect.fnUntraced(function* (countSessions: () => number) {
  const now = yield* stopwatch
  let looks: ReadonlyArray<boolean> = []
  let dueAtMs: number | undefined
  let behindUntilMs = 0

  const watch = () => {
    if (dueAtMs === undefined && countSessions() >= leastSessions) alarm.ringBy((dueAtMs = now() + everyMs))
  }

  const alarm: Alarm = yield* Alarm.make(now, (atMs) => {
    looks = [...looks.slice(-4), atMs - (dueAtMs ?? atMs) > lateMs]
    if (looks.filter(Boolean).length >= lateLooks) behindUntilMs = atMs + restMs
    dueAtMs = undefined
    watch()
  })

  return { watch, isBehind: () => now() < behindUntilMs && countSessions() >= leastSessions }
})
