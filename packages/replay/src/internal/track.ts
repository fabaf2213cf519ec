import { Effect, Stream } from "effect"
import { Pcm } from "effect-duplex/audio"
import type { SessionEvent } from "effect-duplex/protocol"
import { Converter, givenResampler } from "#audio/converter"
import { endOf } from "#history/callerClock"
import type { CallerStarts } from "./callerPlaces.ts"
import { makeAgentClock, type Unheard } from "./timeline.ts"

/** Audio, and when it is due. */
export interface Sound {
  readonly side: "caller" | "agent"
  readonly atMs: number
  readonly clip: Pcm.Clip
}

export type Placed<A> = Sound | { readonly atMs: number; readonly cue: A }

/** It takes whole records, or their frames. */
export const makeCallerAudio = (starts: CallerStarts) => {
  let nextMs = 0
  let sequence = 0
  let toDrop = 0
  return (event: SessionEvent): ReadonlyArray<Sound> => {
    if (event.type !== "audio.input" || event.syntheticSilence === true) return []
    const { channels, data = new Uint8Array(event.chunk.byteLength), sampleRate } = event.chunk
    const start = event.sequence === sequence ? undefined : starts.get((sequence = event.sequence))
    if (start !== undefined) [nextMs, toDrop] = [start.atMs, start.dropped * channels * 2]
    const atMs = nextMs
    const clip = { sampleRate, channels, data: data.subarray(toDrop) }
    toDrop = Math.max(0, toDrop - data.length)
    nextMs += Pcm.durationMs(clip.data.length, clip)
    return [{ side: "caller", atMs, clip }]
  }
}

export const makeAgentAudio = (unheard: Unheard) => {
  const place = makeAgentClock(unheard)
  return (event: SessionEvent): ReadonlyArray<Sound> => {
    if (event.type !== "audio.output") return []
    const { channels, data = new Uint8Array(event.chunk.byteLength), sampleRate, startSample, streamId } = event.chunk
    const offset = (sample: number) => (sample - startSample) * channels * 2
    return place({ streamId, sampleRate, start: startSample, end: endOf(event.chunk) }, event.sessionTimeMs).map(
      ({ atMs, end, start }) => ({
        side: "agent",
        atMs,
        clip: { sampleRate, channels, data: data.subarray(offset(start), offset(end)) }
      })
    )
  }
}

/** Lays clips out from `fromMs` as unbroken mono PCM, with silence between them. A cue comes out where it is due. */
export const layOut = Effect.fnUntraced(function* <A, E, R>(
  placed: Stream.Stream<Placed<A>, E, R>,
  { fromMs, sampleRate }: { readonly sampleRate: number; readonly fromMs: number }
) {
  const converter = yield* Converter.make(yield* givenResampler, sampleRate)
  let format = { sampleRate, channels: 1 } as const
  let endMs = fromMs
  const push = (clip: Pcm.Clip) => {
    endMs += Pcm.durationMs(clip.data.length, clip)
    return converter.push(clip)
  }
  // Silence goes through the resampler too, which pushes out the end of what came before it.
  function* expand(items: ReadonlyArray<Placed<A>>) {
    for (const item of items) {
      while (item.atMs - endMs >= 1) {
        yield push({ ...format, data: new Uint8Array(Pcm.byteLength(Math.min(1000, item.atMs - endMs), format)) })
      }
      if ("cue" in item) yield item.cue
      else {
        format = { sampleRate: item.clip.sampleRate, channels: 1 }
        yield push(item.clip)
      }
    }
  }
  return Stream.flatMap(Stream.chunks(placed), (items) => Stream.fromIteratorSucceed(expand(items), 16))
}, Stream.unwrap)
