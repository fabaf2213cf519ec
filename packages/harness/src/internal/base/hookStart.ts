import { Effect, Stream } from "effect"
import type { Logs } from "#history/search/paging"

/** Which calls an after-call hook is for. */
export interface HookStart {
  /** When it was first seen. It is for the calls that end at or after this time. */
  readonly endedSinceMs: number
  /** None of those calls started before this time. */
  readonly startedSinceMs: number
}

/** The default `maxDuration`. */
const longestCallMs = 48 * 3_600_000

/** The start of a hook that has none stored. One that has left notes was at work by the oldest call that has one. */
export const startFrom = (proposed: HookStart, oldestNotedMs: number): HookStart =>
  oldestNotedMs >= proposed.endedSinceMs
    ? proposed
    : { endedSinceMs: oldestNotedMs, startedSinceMs: Math.min(proposed.startedSinceMs, oldestNotedMs - longestCallMs) }

/** `hookStart` for a store that cannot keep one. It goes by the hook's notes, and is remembered in memory. */
export const startByNotes = ({ list, notesOf }: Logs) => {
  const known = new Map<string, HookStart>()
  return Effect.fnUntraced(function* (name: string, proposed: HookStart) {
    let oldestMs = Infinity
    for (const { sessionId, startedAtMs = Infinity } of yield* Stream.runCollect(list)) {
      if ((yield* notesOf(sessionId)).some((note) => note.name === name)) oldestMs = Math.min(oldestMs, startedAtMs)
    }
    const start = known.get(name) ?? startFrom(proposed, oldestMs)
    known.set(name, start)
    return start
  })
}
