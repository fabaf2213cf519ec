/**
 * The caller's stretches as the frames that they came in.
 */
import { Stream } from "effect"
import type { RecordedChunk, SessionEvent } from "effect-duplex/protocol"
import { endOf } from "#history/callerClock"
import { frameCountOf, frameTimeOf } from "#history/frames"

type Input = SessionEvent<"audio.input">

/** A chunk's samples, or silence if they were lost. */
export const soundOf = ({ byteLength, data, lost }: RecordedChunk): Uint8Array | undefined =>
  lost === undefined ? data : new Uint8Array(byteLength)

/** Each frame has the sequence of its record. */
export const framesOf = (event: Input): Array<Input> => {
  const { chunk } = event
  const samples = endOf(chunk) - chunk.startSample
  const count = Math.min(frameCountOf(event), samples)
  if (count <= 1) return [event]
  return Array.from({ length: count }, (_, index) => {
    const from = Math.floor((samples * index) / count)
    const to = Math.floor((samples * (index + 1)) / count)
    const start = from * chunk.channels * 2
    const end = to * chunk.channels * 2
    const part = {
      startSample: chunk.startSample + from,
      byteLength: end - start,
      data: chunk.data?.subarray(start, end)
    }
    return { ...event, sessionTimeMs: frameTimeOf(event, index, count), spanMs: 0, chunk: { ...chunk, ...part } }
  })
}

/** A log with the caller's audio in frames, each in its turn among the other records. */
export const inFrames = <E, R>(events: Stream.Stream<SessionEvent, E, R>): Stream.Stream<SessionEvent, E, R> =>
  Stream.suspend(() => {
    let waiting: Array<Input> = []
    const withDue = (event: SessionEvent): ReadonlyArray<SessionEvent> => {
      if (event.type !== "audio.input" || event.syntheticSilence === true) {
        const due = waiting.findLastIndex((frame) => frame.sessionTimeMs <= event.sessionTimeMs) + 1
        return [...waiting.splice(0, due), event]
      }
      const earlier = waiting
      waiting = framesOf(event)
      return [...earlier, ...waiting.splice(0, 1)]
    }
    return Stream.flattenIterable(Stream.map(events, withDue)).pipe(
      Stream.concat(Stream.suspend(() => Stream.fromArray(waiting)))
    )
  })
