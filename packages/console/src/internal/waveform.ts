import { Stream } from "effect"
import { Pcm } from "effect-duplex/audio"
import type { SessionEvent } from "effect-duplex/protocol"
import * as Base64 from "effect/encoding/Base64"
import { samplesOf } from "#common/bytes"
import { endOf, makeCallerClock } from "#history/callerClock"
import { makeGaps } from "#history/gaps"
import { mix } from "#replay/stereo"
import { makeAgentClock, type Unheard } from "#replay/timeline"
import type { Sound } from "#replay/track"

type Audio = SessionEvent<"audio.input" | "audio.output">

const peakMs = 20
const maxPeaks = 36_000
const maxStretchMs = 5000

/** Audio of one stream with no pause in it, and the records that hold it. */
interface Stretch {
  readonly streamId: string
  readonly sampleRate: number
  /** For the caller, when it sounded. For the agent, when it arrived. */
  atMs: number
  readonly start: number
  end: number
  readonly first: number
  last: number
  /** From 0 to 255: one for each 20 ms or, without the samples, one for all of it. */
  readonly peaks: Array<number> | number
}

const msOf = (samples: number, { sampleRate }: Stretch) => (samples * 1000) / sampleRate

/** Without the samples, all that is known is whether there was sound. */
const levelOf = ({ audible, lost }: Audio["chunk"]) => (lost === undefined && audible !== false ? 62 : 0)

const measure = (peaks: Array<number>, start: number, chunk: Audio["chunk"], samples: Int16Array) => {
  const step = Math.ceil((chunk.sampleRate * peakMs) / 1000)
  for (let at = Math.max(0, start - chunk.startSample); at < endOf(chunk) - chunk.startSample; at += step) {
    let peak = 0
    const end = Math.min(samples.length, (at + step) * chunk.channels)
    for (let i = at * chunk.channels; i < end; i += 3) peak = Math.max(peak, Math.abs(samples[i] ?? 0))
    const index = Math.floor((chunk.startSample + at - start) / step)
    peaks[index] = Math.max(peaks[index] ?? 0, Math.min(255, peak >> 7))
  }
}

/** An index of a call's audio, from which to draw it, and to read any part of it without the rest. */
export const makeWaveform = () => {
  const sides = { "audio.input": [] as Array<Stretch>, "audio.output": [] as Array<Stretch> }
  const gaps = makeGaps()
  const placeCaller = makeCallerClock((fromMs, byMs) => {
    const all = sides["audio.input"]
    for (const stretch of all.slice(all.findLastIndex(({ atMs }) => atMs < fromMs) + 1)) stretch.atMs -= byMs
  })

  const heard = (type: Audio["type"], unheard: Unheard) => {
    const place = makeAgentClock(unheard)
    return sides[type].flatMap((stretch) => {
      const { atMs, end, start } = stretch
      const parts =
        type === "audio.output"
          ? place(stretch, atMs)
          : [{ start, end, atMs, endMs: atMs + msOf(end - start, stretch) }]
      return parts.map((part) => ({ ...part, stretch }))
    })
  }

  return {
    /** Where the samples were read, this has the damage that a report cannot see. */
    gaps: gaps.snapshot,

    add(event: SessionEvent) {
      gaps.add(event)
      if (event.type !== "audio.output" && (event.type !== "audio.input" || event.syntheticSilence === true)) return
      const { data, sampleRate, startSample, streamId } = event.chunk
      const { atMs, dropped } =
        event.type === "audio.input" ? placeCaller(event) : { atMs: event.sessionTimeMs, dropped: 0 }
      const start = startSample + dropped
      const last = sides[event.type].at(-1)
      const lengthMs = last === undefined ? 0 : msOf(last.end - last.start, last)
      const isAlike = typeof last?.peaks === "number" ? !data && last.peaks === levelOf(event.chunk) : !!data
      const goesOn = last?.streamId === streamId && last.end === start && atMs <= last.atMs + lengthMs + 1
      const follows = goesOn && isAlike && lengthMs < maxStretchMs
      const peaks = data === undefined ? levelOf(event.chunk) : []
      const stretch = follows
        ? last
        : { streamId, sampleRate, atMs, start, end: start, first: event.sequence, last: 0, peaks }
      if (!follows) sides[event.type].push(stretch)
      stretch.end = endOf(event.chunk)
      stretch.last = event.sequence
      if (data && typeof stretch.peaks !== "number") measure(stretch.peaks, stretch.start, event.chunk, samplesOf(data))
    },

    /** The caller's and the agent's, as base64 of a byte for each step. */
    peaks: (unheard: Unheard, lengthMs: number) =>
      (["audio.input", "audio.output"] as const).map((type) => {
        const stepMs = Math.max(peakMs, lengthMs / maxPeaks)
        const peaks = new Uint8Array(Math.ceil(lengthMs / stepMs))
        for (const { atMs, endMs, start, stretch } of heard(type, unheard)) {
          const { peaks: own } = stretch
          for (let ms = 0; ms < endMs - atMs; ms += typeof own === "number" ? stepMs : peakMs) {
            const peak =
              typeof own === "number"
                ? own
                : (own[Math.floor((msOf(start - stretch.start, stretch) + ms) / peakMs)] ?? 0)
            const index = Math.floor((atMs + ms) / stepMs)
            peaks[index] = Math.max(peaks[index] ?? 0, peak)
          }
        }
        return Base64.encode(peaks)
      }),

    /** The stereo PCM between two times. */
    sound: <E>(
      read: (afterSequence: number) => Stream.Stream<SessionEvent, E>,
      unheard: Unheard,
      fromMs: number,
      toMs: number
    ) => {
      const side = (type: Audio["type"]) => {
        const parts = heard(type, unheard).filter((part) => part.endMs > fromMs && part.atMs < toMs)
        const [first, last] = [parts[0]?.stretch.first, parts.at(-1)?.stretch.last]
        if (first === undefined || last === undefined) return Stream.empty
        const clipsOf = (event: SessionEvent): ReadonlyArray<Sound> =>
          parts.flatMap(({ atMs, end, start, stretch }) => {
            if (event.type !== type || event.sequence < stretch.first || event.sequence > stretch.last) return []
            const { channels, data, sampleRate, startSample, streamId } = event.chunk
            const from = Math.max(
              start,
              startSample,
              start + Pcm.byteLength(fromMs - atMs, { sampleRate, channels: 1 }) / 2
            )
            if (data === undefined || streamId !== stretch.streamId || from >= Math.min(end, endOf(event.chunk))) {
              return []
            }
            const offset = (sample: number) => (sample - startSample) * channels * 2
            return {
              side: type === "audio.input" ? "caller" : "agent",
              atMs: atMs + msOf(from - start, stretch),
              clip: { sampleRate, channels, data: data.subarray(offset(from), offset(end)) }
            }
          })
        return read(first - 1).pipe(
          Stream.takeUntil((event) => event.sequence >= last),
          Stream.map(clipsOf),
          Stream.flattenIterable
        )
      }
      return Stream.mkUint8Array(mix(Stream.concat(side("audio.input"), side("audio.output")), fromMs, toMs))
    }
  }
}
