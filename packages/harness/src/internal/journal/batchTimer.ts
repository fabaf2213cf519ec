import { Effect } from "effect"
import { stopwatch } from "#audio/time"
import { putOffMs } from "#common/giveWay"
import { Alarm } from "../base/alarm.ts"

/**
 * Up to so many calls that are due within half of the wait go together, and so stay together. One after another, their
 * writes cost half as much. More would hold up the calls' audio.
 */
const groupSize = 32

/** Gives what calls back within `lingerMs`. All sessions share it, and so one timer. */
const makeLinger = Effect.fnUntraced(function* (lingerMs: number) {
  const now = yield* stopwatch
  const waiting: Array<{ readonly dueAt: number; readonly onDue: () => void }> = []
  let retryAt = 0
  const alarm: Alarm = yield* Alarm.make(now, (at) => {
    const firstAt = waiting[0]?.dueAt ?? at
    const waitMs = putOffMs(at - Math.max(firstAt, retryAt), at - firstAt)
    if (waitMs > 0) return alarm.ringBy((retryAt = at + waitMs))
    let room = groupSize
    for (let next; (next = waiting[0]);) {
      if (next.dueAt > at + (room-- > 0 ? lingerMs / 2 : 0)) return alarm.ringBy(next.dueAt)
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
export const makeBatchTimer = Effect.all({ usual: makeLinger(1000), followed: makeLinger(100) })

export type BatchTimer = Effect.Success<typeof makeBatchTimer>
