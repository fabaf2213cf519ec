import type { Messages, ToolCalls } from "effect-duplex/history"
import type { Playout } from "#history/playout"
import { makeToolCalls } from "#history/toolCalls"
import type { SessionEvent } from "effect-duplex/protocol"
import type { Activity } from "#history/activity"
import { makeProjector } from "#history/projector"
import { Recent } from "#common/recent"
import { cutUtf8 } from "#common/text"
import type { Handoff } from "../../Session.ts"
import type { HistoryItem } from "../../VoiceProvider.ts"

/** More than any vendor's history takes. */
const maxMessages = 400
const maxContexts = 64
const maxItemBytes = 4000

const brief = (text: string) => {
  const start = cutUtf8(text, maxItemBytes)
  return start === text ? text : `${start} […]`
}

const resumed =
  "The call goes on from here after a short technical break. Do not greet the caller again, and do not repeat a tool call above."

const pending = "It is under way, and will report back."

const outcomeOf = ({ error, result, status }: ToolCalls.CallState | ToolCalls.TaskState) =>
  status === "completed" ? `Its result: ${brief(JSON.stringify(result ?? null))}` : `It is ${status}: ${error}`

/** What a new connection must be told, folded from the log as that is written. */
export const makeMemory = (playout: Playout, activity: Activity) => {
  const toolCalls = makeToolCalls(maxMessages)
  const messages = makeProjector(playout, toolCalls, maxMessages)
  const contexts = {
    instructions: new Recent<string, string>(maxContexts),
    facts: new Recent<string, string>(maxContexts)
  }
  const openCalls = new Set<string>()
  /** Tasks whose outcome the model has yet to be given, by the record of that outcome. */
  const untold = new Recent<string | undefined, string>(maxMessages)
  let agent: Handoff = {}
  let connections = 0
  let interruptions = 0

  const isTold = (task: ToolCalls.TaskState) =>
    task.settledAtMs !== undefined && ![...untold.values()].includes(task.taskId)

  /** An outcome is left out until it has been delivered, so that no connection gets it twice. */
  const itemOf = (message: Messages.Message): HistoryItem => {
    if (message.role === "user") return { role: "user", text: brief(message.text) }
    if (message.role === "assistant") {
      const cut = message.interrupted
      return {
        role: "assistant",
        text: cut === undefined ? brief(message.text) : `${brief(cut.heardText)} [cut off by the caller]`.trim()
      }
    }
    const { call, task } = message
    const isKnown = !openCalls.has(call.callId) && (task === undefined || isTold(task))
    const called = `You called the tool ${call.name} (${call.callId}) with ${brief(JSON.stringify(call.arguments))}.`
    return { role: "system", text: `${called} ${isKnown ? outcomeOf(task ?? call) : pending}` }
  }

  return {
    /** The tools that are offered, if not all, and the instructions if a handoff has changed them. */
    agent: () => agent,
    connections: () => connections,
    interruptions: () => interruptions,
    hasOpenCalls: () => openCalls.size > 0,
    /** What the host has added to the instructions since the start. */
    instructions: () => [...contexts.instructions.values()],

    add(event: SessionEvent) {
      toolCalls.add(event)
      messages.add(event)
      switch (event.type) {
        case "session.started":
          return void (agent = { tools: event.activeTools })
        case "agent.changed":
          return void (agent = {
            tools: event.tools ?? agent.tools,
            instructions: event.instructions ?? agent.instructions
          })
        case "provider.ready":
          return void (connections = event.connection)
        case "audio.interrupted":
          return void interruptions++
        case "tool.requested":
          return void openCalls.add(event.call.callId)
        case "tool.delivered":
        case "tool.cancelled":
        case "tool.delivery_failed":
          return void openCalls.delete(event.callId)
        case "task.completed":
        case "task.failed":
        case "task.cancelled":
          return void untold.set(event.id, event.taskId)
        case "context.appended":
          if (event.correlationId === undefined) {
            contexts[event.kind === "instructions" ? "instructions" : "facts"].set(event.contextId, event.text)
          } else if (event.kind === "say") untold.delete(event.causationId)
      }
    },

    addStream: messages.addAudio,

    history(): ReadonlyArray<HistoryItem> {
      if (connections === 0) return []
      const facts = Array.from(contexts.facts.values(), (text): HistoryItem => ({ role: "system", text: brief(text) }))
      const items = [...facts, ...messages.snapshot().map(itemOf)]
      return items.length === 0 ? [] : [...items, { role: "system", text: resumed }]
    },

    /** Whether a new connection must be asked to speak. An outcome that is on its way will do that by itself. */
    owesTurn: (): boolean =>
      connections > 0 && openCalls.size === 0 && (activity.owesAnswer || messages.snapshot().at(-1)?.role === "user")
  }
}
