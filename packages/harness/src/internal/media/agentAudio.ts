import { Effect } from "effect"
import type { AudioChunk, EventBody } from "effect-duplex/protocol"
import type { ProviderCommand } from "../../VoiceProvider.ts"
import type { ConversationEvent } from "../link/connection.ts"
import { Journal } from "../journal/Journal.ts"
import { OutputBuffer } from "./outputBuffer.ts"
import { ProviderLink } from "../link/ProviderLink.ts"
import { Setup } from "../setup.ts"
import { TaskSupervisor } from "../tools/TaskSupervisor.ts"
import { ToolRuntime } from "../tools/ToolRuntime.ts"

/** Takes what the model says and does to the log, the listener and the tools, and cuts it off at a barge-in. */
export const makeConversation = Effect.fnUntraced(function* ({ textOnly }: { readonly textOnly: boolean }) {
  const { bounds } = yield* Setup
  const journal = yield* Journal
  const link = yield* ProviderLink
  const tools = yield* ToolRuntime
  const tasks = yield* TaskSupervisor

  const output = new OutputBuffer(bounds.maxOutputBytes)
  const { playout } = journal

  const post = (command: ProviderCommand) =>
    link.provider().capabilities.supportsPlayoutAcknowledgements && link.post(command)

  const cut = ({ streamId, heardThroughSample: heard }: Omit<EventBody<"audio.interrupted">, "type">) => {
    if (playout.isInterrupted(streamId)) return
    const byPlayout = () =>
      playout.unfinished(journal.now()).find((stream) => stream.streamId === streamId) ?? playout.get(streamId)
    const heardThroughSample = heard ?? byPlayout()?.heardThroughSample ?? 0
    journal.record({ type: "audio.interrupted", streamId, heardThroughSample })
    output.interrupt(streamId, heardThroughSample)
    post({ type: "truncate", streamId, heardThroughSample })
  }

  const bargeIn = () => playout.unfinished(journal.now()).forEach(cut)

  return {
    output,
    bargeIn,
    onAudio(this: void, chunk: AudioChunk, base64: string): void {
      if (textOnly || playout.isInterrupted(chunk.streamId)) return
      journal.recordAudio("audio.output", chunk, base64)
      output.push({ type: "audio", chunk })
    },
    onEvent(this: void, event: ConversationEvent): void {
      switch (event.type) {
        case "barge_in":
          return bargeIn()
        case "audio.interrupted":
          return cut(event)
        case "tool.requested":
          return tools.request(event.call)
        case "tool.withdrawn":
          return tools.withdraw(event.callId)
        case "tool.delivery_failed":
          return tools.refused(event.callId, event.error)
        case "context.delivery":
          journal.record(event)
          return tasks.onContextDelivery(event)
        default:
          journal.record(event)
      }
    },
    reportPlayout(report: EventBody<"playout.progress" | "playout.range">) {
      journal.record(report)
      if (!playout.isInterrupted(report.streamId)) {
        post({ type: "playout", report })
      }
    }
  }
})
