import { Pcm } from "#audio/core"
import type { RecordedChunk, SessionEvent } from "effect-duplex/protocol"

/** Audio that comes later than this was not delayed on its way: the capture had paused. */
const jitterMs = 250

export const endOf = (chunk: RecordedChunk): number => chunk.startSample + chunk.byteLength / (chunk.channels * 2)

/**
 * Gives the time at which each of the caller's chunks starts, which is more even than when it arrived. It must see them
 * all, in order.
 */
export const makeCallerClock = () => {
  const expected = new Map<string, number>()
  let endMs: number | undefined
  return ({ chunk, sessionTimeMs }: SessionEvent<"audio.input">): number => {
    const skipped = Math.max(0, chunk.startSample - (expected.get(chunk.streamId) ?? chunk.startSample))
    const due = (endMs ?? -Infinity) + (skipped * 1000) / chunk.sampleRate
    const atMs = sessionTimeMs - due > jitterMs ? sessionTimeMs : due
    expected.set(chunk.streamId, endOf(chunk))
    endMs = atMs + Pcm.durationMs(chunk.byteLength, chunk)
    return atMs
  }
}
