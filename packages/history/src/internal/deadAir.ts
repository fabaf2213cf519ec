import { Pcm } from "#audio/core"
import type { SessionEvent } from "effect-duplex/protocol"
import { isHoldStream, isHostStream } from "#protocol/hostStreams"
import type { Fold } from "../Fold.ts"
import { isAudible } from "./audible.ts"
import { lastTimeOf } from "./frames.ts"
import type { Playout } from "./playout.ts"

/** A second or more in which the caller waited for the agent, and heard nothing: no speech, and no hold sound. */
export interface DeadAir {
  readonly atMs: number
  readonly ms: number
}

export const shortestDeadAirMs = 1000

/** `playout` must be given each record first. */
export const makeDeadAir = (playout: Playout): Fold<ReadonlyArray<DeadAir>> => {
  const found: Array<DeadAir> = []
  const calls = new Set<string>()
  /** Since when an answer or a tool is awaited. */
  let waitingSinceMs: number | undefined
  let callerSoundedAtMs = 0
  let speechEndsAtMs = 0
  let holdEndsAtMs = 0
  let isTextOnly = false

  /** Ends the silence, and perhaps the wait. */
  const breakAt = (atMs: number, stillWaits: boolean) => {
    const fromMs = Math.max(waitingSinceMs ?? Infinity, speechEndsAtMs, holdEndsAtMs)
    if (atMs - fromMs >= shortestDeadAirMs) found.push({ atMs: Math.round(fromMs), ms: Math.round(atMs - fromMs) })
    waitingSinceMs = stillWaits && waitingSinceMs !== undefined ? atMs : undefined
  }

  const waitFrom = (atMs: number) => void (waitingSinceMs ??= atMs)

  const read = (event: SessionEvent) => {
    const atMs = event.sessionTimeMs
    switch (event.type) {
      case "audio.input":
        if (event.syntheticSilence !== true && isAudible(event.chunk)) callerSoundedAtMs = lastTimeOf(event)
        return
      case "audio.output": {
        const { chunk } = event
        if (!isAudible(chunk) && !isHoldStream(chunk.streamId)) return
        breakAt(atMs, calls.size > 0 || isHostStream(chunk.streamId))
        if (!isHoldStream(chunk.streamId)) return
        return void (holdEndsAtMs = Math.max(holdEndsAtMs, atMs) + Pcm.durationMs(chunk.byteLength, chunk))
      }
      case "playout.vendor":
        return event.playing ? breakAt(atMs, calls.size > 0) : undefined
      case "audio.interrupted":
        return void (holdEndsAtMs = Math.min(holdEndsAtMs, atMs))
      case "session.started":
        return void (isTextOnly = event.outputModalities?.includes("audio") === false)
      case "transcript":
      case "transcript.delta":
      case "transcript.fragment":
        if (event.role === "assistant") return isTextOnly ? breakAt(atMs, calls.size > 0) : undefined
        // Some models tell of the caller's speech only by its words, which may come after the answer has begun.
        if (speechEndsAtMs > callerSoundedAtMs || calls.size > 0 || callerSoundedAtMs === 0) return
        return void (waitingSinceMs = Math.max(waitingSinceMs ?? 0, callerSoundedAtMs))
      case "speech.started":
        return breakAt(atMs, false)
      case "speech.stopped":
        return void (waitingSinceMs =
          atMs - callerSoundedAtMs < 5000 && callerSoundedAtMs > 0 ? callerSoundedAtMs : atMs)
      case "speech.ignored":
        return void (waitingSinceMs = calls.size > 0 ? atMs : undefined)
      case "message.input":
        breakAt(atMs, false)
        return waitFrom(atMs)
      case "tool.requested":
        calls.add(event.call.callId)
        return waitFrom(atMs)
      case "tool.completed":
      case "tool.failed":
      case "tool.denied":
      case "tool.cancelled":
        calls.delete(event.callId)
        return event.type === "tool.completed" && event.noReply === true ? breakAt(atMs, calls.size > 0) : undefined
      case "assistant.turn.requested":
        return waitFrom(atMs)
      // While the line is busy with keys or a transfer, it is not the agent that the caller waits for.
      case "phone.requested":
        return breakAt(atMs, false)
      case "phone.settled":
        return calls.size > 0 ? waitFrom(atMs) : undefined
      case "session.ended":
        return breakAt(atMs, false)
    }
  }

  return {
    add(event) {
      read(event)
      if (event.type !== "audio.input") speechEndsAtMs = playout.speechEndsAtMs()
    },
    snapshot: () => found.map((each) => ({ ...each }))
  }
}
