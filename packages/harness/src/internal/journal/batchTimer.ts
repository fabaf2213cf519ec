import { Effect, MutableList, type Scope } from "effect"
import { stopwatch } from "#audio/time"
import { Alarm } from "../base/alarm.ts"

/** Audio records are batched for up to this long before a write. */
const lingerMs = 100

/** With this many sessions, writes are much of a process's work, so batches grow. A crash may lose 250 ms of audio. */
const busy = { sessions: 10, lingerMs: 220 }

/** Batches that are due within this go together. */
const slackMs = 8

/** All sessions share it, and so one timer. */
export interface BatchTimer {
  /** Calls back once a batch has waited long enough. */
  linger(onDue: () => void): void
  isBusy(): boolean
}

export const makeBatchTimer = Effect.fnUntraced(function* (
  countSessions: () => number
): Effect.fn.Return<BatchTimer, never, Scope.Scope> {
  const now = yield* stopwatch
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
  const isBusy = () => countSessions() >= busy.sessions
  return {
    isBusy,
    linger(onDue) {
      const dueAt = now() + (isBusy() ? busy.lingerMs : lingerMs)
      MutableList.append(waiting, { dueAt, onDue })
      alarm.ringBy(dueAt)
    }
  }
})
