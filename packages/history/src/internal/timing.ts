import { Pcm } from "#audio/core"
import type { SessionEvent } from "effect-duplex/protocol"
import { isHostStream } from "#protocol/hostStreams"
import type { Fold } from "../Fold.ts"
import { type Percentiles, percentiles } from "../Latency.ts"
import type { Playout } from "./playout.ts"
import { isAudible } from "./audible.ts"
import { LatencyMeter } from "./latencyMeter.ts"

export interface Timing {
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

  const input = ({ chunk, sessionTimeMs: at }: SessionEvent<"audio.input">) => {
    const ms = Pcm.durationMs(chunk.byteLength, chunk)
    inputMs += ms
    if (isAudible(chunk)) {
      meter.callerSounded(at)
      // Audio that is sent in a burst overlaps for no longer than the burst took.
      if (playout.isSpeaking()) overlapMs += Math.min(ms, at - lastInputAtMs)
    }
    lastInputAtMs = at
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
      if (event.type !== "audio.output") return meter.add(event)
      outputMs += Pcm.durationMs(event.chunk.byteLength, event.chunk)
      if (isAudible(event.chunk) && !isHostStream(event.chunk.streamId)) answered(event.sessionTimeMs)
    },
    snapshot: () => ({
      audio: {
        inputMs: Math.round(inputMs),
        outputMs: Math.round(outputMs),
        heardMs: Math.round(playout.snapshot().reduce((sum, stream) => sum + stream.heardMs, 0))
      },
      overlapMs: Math.round(overlapMs),
      latenciesMs: [...latenciesMs],
      answersAtMs: [...answersAtMs],
      latency: percentiles(latenciesMs)
    })
  }
}
