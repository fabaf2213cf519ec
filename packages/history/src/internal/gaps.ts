import { Pcm } from "#audio/core"
import type { RecordedChunk } from "effect-duplex/protocol"
import type { Fold } from "../Fold.ts"

/** A part of the call in which the log lacks all the audio of one side. */
export interface Gap {
  readonly side: "caller" | "agent"
  readonly atMs: number
  readonly untilMs: number
  /** How much audio is lacking. It is less than the time between the two if that side sent none for a while. */
  readonly ms: number
  readonly reason: NonNullable<RecordedChunk["lost"]>
}

interface Side {
  readonly side: Gap["side"]
  /** Until when the audio so far plays. */
  endMs: number
  open?: { -readonly [Key in keyof Gap]: Gap[Key] } | undefined
}

export const makeGaps = (): Fold<ReadonlyArray<Gap>> => {
  const gaps: Array<Gap> = []
  const caller: Side = { side: "caller", endMs: 0 }
  const agent: Side = { side: "agent", endMs: 0 }

  const add = (side: Side, chunk: RecordedChunk, atMs: number) => {
    const ms = Pcm.durationMs(chunk.byteLength, chunk)
    side.endMs = atMs + ms
    if (chunk.lost === undefined) return void (side.open = undefined)
    if (side.open?.reason !== chunk.lost) {
      gaps.push((side.open = { side: side.side, atMs, untilMs: atMs, ms: 0, reason: chunk.lost }))
    }
    side.open.ms += ms
    side.open.untilMs = Math.max(side.open.untilMs, side.endMs)
  }

  return {
    add(event) {
      const atMs = event.sessionTimeMs
      if (event.type === "audio.input" && event.syntheticSilence !== true) add(caller, event.chunk, atMs)
      // The agent's audio comes sooner than it plays.
      else if (event.type === "audio.output") add(agent, event.chunk, Math.max(agent.endMs, atMs))
      else if (event.type === "audio.interrupted") agent.endMs = Math.min(agent.endMs, atMs)
    },
    snapshot: () =>
      gaps
        .map((gap) => ({
          ...gap,
          atMs: Math.round(gap.atMs),
          untilMs: Math.round(gap.untilMs),
          ms: Math.round(gap.ms)
        }))
        .sort((a, b) => a.atMs - b.atMs)
  }
}
