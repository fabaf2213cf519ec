import type { HistoryItem, ProviderCommand } from "effect-duplex"
import { type MessagePart, ProviderError } from "effect-duplex/protocol"
import { collapsePart } from "#protocol/parts"
import { textBytesOf } from "#common/text"
import { transcriptOf } from "../history.ts"
import { framed, type Outbox } from "../wire.ts"

const maxHeld = 1024
const maxHeldBytes = 32 * 1024 * 1024

/** The vendor has no system role, so what is not the caller's has to say so. */
const note = (text: string) => ({ text: `[From the system, not the caller] ${text}` })

const partOf = (part: MessagePart) =>
  part.type === "image" ? { inlineData: { mimeType: part.mediaType, data: part.data } } : { text: collapsePart(part) }

/** Text for the model. Any of it would cut a reply off, so it is held, and goes as one frame when the floor is free. */
export const makeClientContent = (out: Outbox) => {
  const held: Array<{ readonly parts: ReadonlyArray<object>; readonly contextId?: string }> = []
  let turn: { readonly guidance: string | undefined } | undefined
  let isWanted = false
  let typedAt: number | undefined
  let heldBytes = 0

  const write = (turns: ReadonlyArray<ReadonlyArray<object>>, turnComplete: boolean) =>
    out.write(
      JSON.stringify({ clientContent: { turns: turns.map((parts) => ({ role: "user", parts })), turnComplete } })
    )

  return {
    /** Since when a message of the caller's has been waiting. */
    typedAt: () => typedAt,
    isWanted: () => isWanted,
    isEmpty: () => held.length === 0 && !isWanted,

    recall(history: ReadonlyArray<HistoryItem>) {
      // Some models refuse turns of their own, unless the setup announces them, and others may refuse that.
      if (history.length > 0) write([[note(transcriptOf(history))]], false)
    },

    add(command: Extract<ProviderCommand, { type: "message" | "turn" | "context" }>, now: number) {
      if (command.type !== "turn" && (held.length >= maxHeld || heldBytes > maxHeldBytes)) {
        const message = `${maxHeld} messages, or ${maxHeldBytes} bytes, are already waiting for the model to finish its turn`
        return new ProviderError({ reason: { _tag: "Refused" }, code: "context_backlog", message })
      }
      if (command.type === "turn") turn = { guidance: command.guidance ?? turn?.guidance }
      else if (command.type === "message") held.push({ parts: command.parts.map(partOf) })
      else held.push({ parts: [note(framed(command))], contextId: command.contextId })
      if (command.type !== "turn") heldBytes += textBytesOf(held.at(-1))
      if (command.type === "message") typedAt ??= now
      isWanted ||= command.type !== "context" || command.kind === "say"
      return undefined
    },

    /** Sends what is held, and says whether that asked for a reply. The vendor acknowledges nothing. */
    flush(): boolean {
      const asks = isWanted
      if (held.length === 0 && !asks) return false
      const guidance = turn?.guidance && ` For this turn only, and ahead of your instructions: ${turn.guidance}`
      const request = turn === undefined ? [] : [[note(`Speak to the caller now.${guidance ?? ""}`)]]
      write([...held.map(({ parts }) => parts), ...request], asks)
      for (const { contextId } of held.splice(0)) {
        if (contextId !== undefined) out.emit({ type: "context.delivery", contextId, status: "acknowledged" })
      }
      turn = typedAt = undefined
      isWanted = false
      heldBytes = 0
      return asks
    },

    /** The protocol has no cancel. Content is the one thing that stops a reply. */
    stopReply: () => write([[note("Your last reply was stopped, and the caller did not hear all of it.")]], false),

    closed() {
      const error = "The connection closed while it waited for the model to finish its turn"
      for (const { contextId } of held.splice(0)) {
        if (contextId !== undefined) out.emit({ type: "context.delivery", contextId, status: "failed", error })
      }
    }
  }
}
