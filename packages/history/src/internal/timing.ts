import { Pcm } from "#audio/core"
import type { SessionEvent } from "effect-duplex/protocol"
import { isHostStream } from "#protocol/hostStreams"
import type { Fold } from "../Fold.ts"
import { type Percentiles, percentiles } from "../Latency.ts"
import type { Playout } from "./playout.ts"
import { isAudible } from "./audible.ts"
import { endOf } from "./callerClock.ts"
import { frameCountOf, frameTimeOf, lastTimeOf } from "./frames.ts"
import { LatencyMeter } from "./latencyMeter.ts"

export interface Timing {
  /** Of a model that never stops sending, only its speech counts as output, and as heard. */
  readonly audio: { readonly inputMs: number; readonly outputMs: number; readonly heardMs: number }
  /** How long the caller's audio was audible while the agent's speech was playing. */
  readonly overlapMs: number
  /** For each answer to speech: from the caller's last audible audio to the agent's first. */
  readonly latenciesMs: ReadonlyArray<number>
  /** The session time of each of those answers. */
  readonly answersAtMs: ReadonlyArray<number>
  readonly latency: Percentiles | null
}

/** Who made sound when. `playout` must be given each record first. */
export const makeTiming = (playout: Playout): Fold<Timing> => {
  let inputMs = 0
  let outputMs = 0
  let overlapMs = 0
  const latenciesMs: Array<number> = []
  const answersAtMs: Array<number> = []
  let lastInputAtMs = 0
  const meter = new LatencyMeter(playout)

  /** The samples of each endless stream that are silence. */
  const silences = new Map<string, Array<{ readonly start: number; end: number; readonly sampleRate: number }>>()
  let isContinuous = false

  const addSilence = ({ chunk }: SessionEvent<"audio.output">) => {
    const ranges = silences.get(chunk.streamId) ?? []
    const last = ranges.at(-1)
    if (last?.end === chunk.startSample) return void (last.end = endOf(chunk))
    ranges.push({ start: chunk.startSample, end: endOf(chunk), sampleRate: chunk.sampleRate })
    silences.set(chunk.streamId, ranges)
  }

  const heardMs = () => {
    const unheard = silences.size === 0 ? undefined : playout.unheard()
    let total = 0
    for (const { heardMs: ms, heardThroughSample, streamId } of playout.snapshot()) {
      total += ms
      const holes = unheard?.get(streamId) ?? []
      for (const { end, sampleRate, start } of silences.get(streamId) ?? []) {
        const to = Math.min(end, heardThroughSample)
        const dropped = holes.reduce(
          (sum, hole) => sum + Math.max(0, Math.min(hole.end, to) - Math.max(hole.start, start)),
          0
        )
        total -= (1000 * Math.max(0, to - start - dropped)) / sampleRate
      }
    }
    return Math.max(0, Math.round(total))
  }

  const addOverlap = (event: SessionEvent<"audio.input">, ms: number) => {
    const count = frameCountOf(event)
    for (let index = 0, beforeMs = lastInputAtMs; index < count; index++) {
      const atMs = frameTimeOf(event, index, count)
      // Audio that is sent in a burst overlaps for no longer than the burst took.
      if (playout.isSpeaking(atMs)) overlapMs += Math.max(0, Math.min(ms / count, atMs - beforeMs))
      beforeMs = atMs
    }
  }

  const input = (event: SessionEvent<"audio.input">) => {
    const ms = Pcm.durationMs(event.chunk.byteLength, event.chunk)
    inputMs += ms
    if (isAudible(event.chunk)) {
      meter.callerSounded(lastTimeOf(event))
      if (playout.speechEndsAtMs() > event.sessionTimeMs) addOverlap(event, ms)
    }
    lastInputAtMs = lastTimeOf(event)
  }

  const answered = (atMs: number) => {
    const latencyMs = meter.agentSounded(atMs)
    if (latencyMs === undefined) return
    latenciesMs.push(latencyMs)
    answersAtMs.push(atMs)
  }

  return {
    add(event) {
      if (event.type === "playout.vendor" && event.playing) return answered(event.sessionTimeMs)
      if (event.type === "audio.input") return event.syntheticSilence === true ? undefined : input(event)
      if (event.type === "provider.ready") isContinuous = event.capabilities.outputLifecycle === "continuous"
      if (event.type !== "audio.output") return meter.add(event)
      if (isContinuous && !isAudible(event.chunk) && !isHostStream(event.chunk.streamId)) return addSilence(event)
      outputMs += Pcm.durationMs(event.chunk.byteLength, event.chunk)
      if (isAudible(event.chunk) && !isHostStream(event.chunk.streamId)) answered(event.sessionTimeMs)
    },
    snapshot: () => ({
      audio: {
        inputMs: Math.round(inputMs),
        outputMs: Math.round(outputMs),
        heardMs: heardMs()
      },
      overlapMs: Math.round(overlapMs),
      latenciesMs: [...latenciesMs],
      answersAtMs: [...answersAtMs],
      latency: percentiles(latenciesMs)
    })
  }
}
