import type { Messages } from "effect-duplex/history"
import type { Playout } from "#history/playout"
import { Projector } from "#history/projector"
import { makeToolCalls } from "#history/toolCalls"
import type { SessionEvent } from "effect-duplex/protocol"
import { Recent } from "#common/recent"
import { shorten } from "#common/text"
import { numberIn } from "./work.ts"

/** More than any vendor's history takes. */
const maxMessages = 400
const maxContexts = 64
const maxItemBytes = 4000

export const brief = (text: string): string => shorten(text, maxItemBytes)

const briefJson = (value: unknown) => brief(JSON.stringify(value ?? null))

/** A record with no more than is remembered of it. Arguments and results become their JSON text. */
const abridged = (event: SessionEvent): SessionEvent => {
  switch (event.type) {
    case "message.input":
      return { ...event, text: brief(event.text), parts: [] }
    case "tool.requested":
      return { ...event, call: { ...event.call, arguments: briefJson(event.call.arguments) } }
    case "tool.completed":
      return event.outcome.type === "completed"
        ? { ...event, outcome: { type: "completed", result: briefJson(event.outcome.result) } }
        : event
    case "task.completed":
      return { ...event, result: briefJson(event.result) }
    case "tool.progress":
    case "task.progress":
      return { ...event, update: null }
    default:
      return event
  }
}

/** The latest of what was said and done, and the context that the host has added, in a bounded number of bytes. */
export class Conversation {
  readonly instructions = new Recent<string, string>(maxContexts)
  readonly facts = new Recent<string, string>(maxContexts)
  /** The latest record of each tool that the vendor ran. */
  readonly hostedCalls = new Recent<string, SessionEvent<"backend.tool">>(maxContexts)
  contextCount = 0
  #messageIds: Recent<number, true> | undefined
  readonly #toolCalls = makeToolCalls(maxMessages)
  readonly #messages: Projector

  constructor(playout: Playout) {
    this.#messages = new Projector(playout, this.#toolCalls, maxMessages)
  }

  messages(): ReadonlyArray<Messages.Message> {
    return this.#messages.snapshot()
  }

  /** Whether a client's message with this number is among the latest. */
  hasMessage(messageId: number): boolean {
    return this.#messageIds?.has(messageId) ?? false
  }

  /** Gives a stream of the agent's audio its place. */
  addStream(streamId: string, atMs: number): void {
    this.#messages.addAudio(streamId, atMs)
  }

  add(whole: SessionEvent): void {
    const event = abridged(whole)
    this.#toolCalls.add(event)
    this.#messages.add(event)
    if (event.type === "message.input" && event.messageId !== undefined) {
      this.#messageIds = (this.#messageIds ?? new Recent(maxMessages)).set(event.messageId, true)
    }
    if (event.type === "backend.tool") this.hostedCalls.set(event.toolId, event)
    if (event.type !== "context.appended") return
    this.contextCount = Math.max(this.contextCount, numberIn(event.contextId))
    // Context tied to a tool call or to the host's speech is left out: the history has those as messages already.
    if (event.correlationId !== undefined) return
    if (event.kind === "instructions") this.instructions.set(event.contextId, event.text)
    else this.facts.set(event.contextId, brief(event.text))
  }
}
