import { Effect } from "effect"
import { Journal } from "../journal/Journal.ts"
import type { ConversationEvent } from "../link/connection.ts"
import type { AgentAudio } from "../media/agentAudio.ts"
import { TaskSupervisor } from "../tools/TaskSupervisor.ts"
import { ToolRuntime } from "../tools/ToolRuntime.ts"

/** Gives each thing that the model does to the part that deals with it. The rest is only logged. */
export const makeEventRouter = Effect.fnUntraced(function* (audio: AgentAudio) {
  const journal = yield* Journal
  const tools = yield* ToolRuntime
  const tasks = yield* TaskSupervisor

  return (event: ConversationEvent): void => {
    switch (event.type) {
      case "barge_in":
        return
      case "audio.interrupted":
        return audio.cut(event)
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
  }
})
