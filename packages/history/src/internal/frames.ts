import { Pcm } from "#audio/core"
import type { SessionEvent } from "effect-duplex/protocol"

export const usualFrameMs = 20

/** A caller's silence may be held back for this long, and then comes to the session as one frame. */
export const maxGatheredMs = 400

/** Those of a second, which is the longest stretch that a session writes. */
const maxFrames = 1000 / usualFrameMs

/** When the last of a record's audio came. For any other record, it is the record's time. */
export const lastTimeOf = (event: SessionEvent): number =>
  event.sessionTimeMs + (event.type === "audio.input" ? (event.spanMs ?? 0) : 0)

/** How many frames a stretch of the caller's came in. The log does not say, but even ones fall short of it by one. */
export const frameCountOf = ({ chunk, spanMs = 0 }: SessionEvent<"audio.input">): number => {
  if (spanMs === 0) return 1
  const ms = Pcm.durationMs(chunk.byteLength, chunk)
  const even = ms / (ms - spanMs)
  const count = ms - spanMs >= usualFrameMs && Number.isInteger(even) ? even : Math.round(ms / usualFrameMs)
  return Math.max(2, Math.min(count, maxFrames))
}

/** When one of those frames came. */
export const frameTimeOf = ({ sessionTimeMs, spanMs = 0 }: SessionEvent<"audio.input">, index: number, count: number) =>
  index === 0 ? sessionTimeMs : sessionTimeMs + Math.round((spanMs * index) / (count - 1))
