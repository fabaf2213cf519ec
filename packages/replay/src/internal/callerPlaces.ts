import type { SessionEvent } from "effect-duplex/protocol"
import { makeCallerClock } from "#history/callerClock"

/** A record of the caller's that does not simply follow the one before. */
interface Start {
  readonly sequence: number
  atMs: number
  readonly dropped: number
}

/** By the record's sequence. */
export type CallerStarts = ReadonlyMap<number, Readonly<Start>>

/** A first pass over the caller's audio, after which a second knows each record's place for good. */
export const makeCallerPlaces = () => {
  const starts: Array<Start> = []
  let endMs = 0
  let nowMs = 0
  let lagMs = 0
  const place = makeCallerClock((fromMs, byMs) => {
    for (const start of starts.slice(starts.findLastIndex(({ atMs }) => atMs < fromMs) + 1)) start.atMs -= byMs
    lagMs = Math.max(lagMs, nowMs - fromMs + byMs)
    if (endMs >= fromMs) endMs -= byMs
  })
  return {
    add(event: SessionEvent<"audio.input">) {
      nowMs = event.sessionTimeMs
      const { atMs, dropped, endMs: nextMs } = place(event)
      if (dropped > 0 || Math.abs(atMs - endMs) > 1e-3) starts.push({ sequence: event.sequence, atMs, dropped })
      endMs = nextMs
      lagMs = Math.max(lagMs, nowMs - atMs)
    },
    endMs: () => endMs,
    /** No audio sounded longer than this before it arrived. */
    lagMs: () => lagMs,
    starts: (): CallerStarts => new Map(starts.map((start) => [start.sequence, start]))
  }
}
