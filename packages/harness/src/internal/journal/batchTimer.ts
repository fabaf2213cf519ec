import { Effect, MutableList } from "effect"
import { stopwatch } from "#audio/time"
import { Alarm } from "../base/alarm.ts"

/** Gives what calls back after `lingerMs`. All sessions share it, and so one timer. */
const makeLinger = Effect.fnUntraced(function* (lingerMs: number) {
  const now = yield* stopwatch
  // Batches that are due within this go together, which wakes the process less often.
  const slackMs = lingerMs / 10
  const waiting = MutableList.make<{ readonly dueAt: number; readonly onDue: () => void }>()
  const alarm: Alarm = yield* Alarm.make(now, (at) => {
    for (let next = MutableList.take(waiting); next !== MutableList.Empty; next = MutableList.take(waiting)) {
      if (next.dueAt > at + slackMs) {
        MutableList.prepend(waiting, next)
        return alarm.ringBy(next.dueAt)
      }
      next.onDue()
    }
  })
  return (onDue: () => void) => {
    const dueAt = now() + lingerMs
    MutableList.append(waiting, { dueAt, onDue })
    alarm.ringBy(dueAt)
  }
})

/** How long records that need no write of their own wait for one: a second, or less if someone is reading the audio. */
export const makeBatchTimer = Effect.all({ usual: makeLinger(1000), followed: makeLinger(100) })

export type BatchTimer = Effect.Success<typeof makeBatchTimer>
