import type { Messages, ToolCalls } from "effect-duplex/history"
import type { SessionEvent } from "effect-duplex/protocol"
import type { HistoryItem } from "../../VoiceProvider.ts"
import { brief } from "../state/conversation.ts"
import type { SessionState } from "../state/SessionState.ts"
import type { Work } from "../state/work.ts"

const resumed =
  "The call goes on from here after a short technical break. Do not greet the caller again, and do not repeat a tool call above."

const pending = "It is under way, and will report back."

/** The conversation keeps arguments and results as their JSON text. */
const textOf = (json: unknown) => String(json)

const outcomeOf = ({ error, result, status }: ToolCalls.CallState | ToolCalls.TaskState) =>
  status === "completed" ? `Its result: ${textOf(result)}` : `It is ${status}: ${error}`

/** An outcome is left out while it is still to be delivered, so that no connection gets it twice. */
const itemOf = (message: Messages.Message, work: Work, unfinished: string): HistoryItem => {
  if (message.role === "user") return { role: "user", text: message.parts ? message.text : brief(message.text) }
  if (message.role === "assistant") {
    const cut = message.interrupted
    return {
      role: "assistant",
      text: cut === undefined ? brief(message.text) : `${brief(cut.heardText)} [cut off by the caller]`.trim()
    }
  }
  const { call, task } = message
  const isOpen = work.calls.has(call.callId) || (task !== undefined && work.tasks.has(task.taskId))
  const called = `You called the tool ${call.name} (${call.callId}) with ${textOf(call.arguments)}.`
  return { role: "system", text: `${called} ${isOpen ? unfinished : outcomeOf(task ?? call)}` }
}

/** The log has neither the arguments nor the result of a tool that the vendor ran. */
const hostedCallOf = ({ error, name = "", phase }: SessionEvent<"backend.tool">) =>
  `Earlier in this call, your hosted tool ${brief(name)} ${phase === "completed" && error === undefined ? "ran to its end" : "was started, and may have had its effect"}. Do not repeat an action that it took.`

const note = (text: string): HistoryItem => ({ role: "system", text })

/** What was said and done. `unfinished` stands for the outcome of work that is open. */
export const conversationOf = (
  { conversation, work }: SessionState,
  unfinished: string
): ReadonlyArray<HistoryItem> => [
  ...conversation.messages().map((message) => itemOf(message, work, unfinished)),
  ...Array.from(conversation.hostedCalls.values(), (last) => note(hostedCallOf(last)))
]

/** What a new connection must be told of the call so far. */
export const historyOf = (state: SessionState): ReadonlyArray<HistoryItem> => {
  if (state.agent.connection === 0) return []
  const items = [...Array.from(state.conversation.facts.values(), note), ...conversationOf(state, pending)]
  return items.length === 0 ? [] : [...items, note(resumed)]
}
