import { Effect } from "effect"
import type { AudioChunk, EventBody } from "effect-duplex/protocol"
import { isHostStream } from "#protocol/hostStreams"
import type { ProviderCommand } from "../../VoiceProvider.ts"
import type { BatchTimer } from "../journal/batchTimer.ts"
import { Journal } from "../journal/Journal.ts"
import { ProviderLink } from "../link/ProviderLink.ts"
import { OutputBuffer } from "./outputBuffer.ts"

export interface AgentAudio {
  readonly output: OutputBuffer
  readonly play: (chunk: AudioChunk) => void
  /** Cuts one stream. Without `heardThroughSample`, the playout says how much was heard. */
  readonly cut: (stream: Omit<EventBody<"audio.interrupted">, "type">) => void
  /** Cuts all of the model's speech that has not been heard to its end. */
  readonly bargeIn: () => void
  readonly reportPlayout: (report: EventBody<"playout.progress" | "playout.range">) => void
  /** Takes a position that may wait to be logged, and gives way to a later one. */
  readonly notePlayed: (streamId: string, playedThroughSample: number) => void
  /** Logs the position that is waiting, if one is. */
  readonly catchUp: () => void
}

/** Takes the agent's speech to the log and the listener, and cuts it off at a barge-in. */
export const makeAgentAudio = Effect.fnUntraced(function* (
  maxOutputBytes: number,
  isTextOnly: boolean,
  batchTimer: BatchTimer
): Effect.fn.Return<AgentAudio, never, Journal | ProviderLink> {
  const journal = yield* Journal
  const link = yield* ProviderLink
  const output = new OutputBuffer(maxOutputBytes)
  const { playout } = journal.state.floor

  const post = (streamId: string, command: ProviderCommand) =>
    link.provider().capabilities.supportsPlayoutAcknowledgements && !isHostStream(streamId) && link.post(command)

  let noted: EventBody<"playout.progress"> | undefined
  let isTimed = false

  const log: AgentAudio["reportPlayout"] = (report) => {
    journal.record(report)
    if (!playout.isInterrupted(report.streamId)) post(report.streamId, { type: "playout", report })
  }

  const catchUp = () => {
    const report = noted
    noted = undefined
    if (report !== undefined) log(report)
  }

  const onTime = () => ((isTimed = false), catchUp())

  const cut: AgentAudio["cut"] = ({ streamId, heardThroughSample: heard }) => {
    catchUp()
    if (playout.isInterrupted(streamId)) return
    const byPlayout = () =>
      playout.unfinished(journal.now()).find((stream) => stream.streamId === streamId) ?? playout.get(streamId)
    const heardThroughSample = heard ?? byPlayout()?.heardThroughSample ?? 0
    journal.record({ type: "audio.interrupted", streamId, heardThroughSample })
    output.interrupt(streamId, heardThroughSample)
    post(streamId, { type: "truncate", streamId, heardThroughSample })
  }

  return {
    output,
    cut,
    catchUp,
    bargeIn() {
      catchUp()
      for (const stream of playout.unfinished(journal.now())) if (!isHostStream(stream.streamId)) cut(stream)
    },
    play(chunk) {
      if (isTextOnly || playout.isInterrupted(chunk.streamId)) return
      journal.recordAudio("audio.output", chunk)
      output.push({ type: "audio", chunk })
    },
    reportPlayout: (report) => (catchUp(), log(report)),
    notePlayed(streamId, playedThroughSample) {
      if (noted?.streamId !== streamId) catchUp()
      noted = { type: "playout.progress", streamId, playedThroughSample }
      // Someone may be waiting for a stream's end.
      if (playedThroughSample === 0 || playedThroughSample >= playout.receivedOf(streamId)) return catchUp()
      if (!isTimed) batchTimer.usual(onTime)
      isTimed = true
    }
  }
})
