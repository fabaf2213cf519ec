import { Effect } from "effect"
import { stopwatch } from "#audio/time"
import { Alarm } from "../base/alarm.ts"

/**
 * Up to so many calls that are due within half of the wait go together, and so stay together. One after another, their
 * writes cost half as much. More would hold up the calls' audio, so the next group waits for another turn of the event loop.
 */
const groupSize = 16

/** A timer that rings this late shows that the event loop has no time to spare, as in a full garbage collection. */
const busyMs = 3
const putOffMs = 25

/** Gives what calls back within `lingerMs`, or up to `patienceMs` later while the event loop is busy. All sessions share it, and so one timer. */
const makeLinger = Effect.fnUntraced(function* (lingerMs: number, patienceMs: number) {
  const now = yield* stopwatch
  const waiting: Array<{ readonly dueAt: number; readonly onDue: () => void }> = []
  let retryAt = 0
  const alarm: Alarm = yield* Alarm.make(now, (at) => {
    const firstAt = waiting[0]?.dueAt ?? at
    const isBusy = at - Math.max(firstAt, retryAt) > busyMs
    if (isBusy && at + putOffMs <= firstAt + patienceMs) return alarm.ringBy((retryAt = at + putOffMs))
    let room = groupSize
    for (let next; (next = waiting[0]);) {
      if (room-- === 0 || next.dueAt > at + lingerMs / 2) return alarm.ringBy(next.dueAt)
      waiting.shift()?.onDue()
    }
  })
  return (onDue: () => void) => {
    const dueAt = now() + lingerMs
    waiting.push({ dueAt, onDue })
    alarm.ringBy(dueAt)
  }
})

/** How long records that need no write of their own wait for one: a second, or less if someone is reading the audio. */
export const makeBatchTimer = Effect.all({ usual: makeLinger(1000, 200), followed: makeLinger(100, 0) })

export type BatchTimer = Effect.Success<typeof makeBatchTimer>
