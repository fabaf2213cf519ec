import type { HistoryItem, ProviderCommand } from "effect-duplex"
import type { MessagePart } from "effect-duplex/protocol"
import { collapsePart } from "#protocol/parts"
import { Recent } from "#common/recent"
import { messageOf } from "../history.ts"
import { answerText, framed, type Outbox } from "../wire.ts"
import { type Dialect, toolsOf } from "./dialect.ts"

type Command<Type> = Extract<ProviderCommand, { type: Type }>

/** What a client event was for, in case the vendor refuses it. */
export type Purpose =
  | { readonly for: "result"; readonly callId: string }
  | { readonly for: "context"; readonly contextId: string }
  | { readonly for: "tidying" | "history" }

const contentOf = (part: MessagePart, takesImages: boolean) =>
  part.type === "image" && takesImages
    ? { type: "input_image", image_url: `data:${part.mediaType};base64,${part.data}` }
    : { type: "input_text", text: collapsePart(part) }

const idPrefix = "duplex_"

/** The id, if it is one of ours. A vendor may put an id of its own where ours should be. */
export const ownId = (id: string | null | undefined) => (id?.startsWith(idPrefix) === true ? id : undefined)

/** Writes the client's events, and remembers what each was for. */
export const makeCommands = (out: Outbox, options: Pick<Dialect, "instructions" | "noChange" | "takesImages">) => {
  const purposes = new Recent<string, Purpose>(512)
  let count = 0
  let standing = options.instructions
  const nextEventId = () => `${idPrefix}${++count}`

  const send = (type: string, fields: object, purpose?: Purpose, eventId = nextEventId()) => {
    if (purpose !== undefined) purposes.set(eventId, purpose)
    out.write(JSON.stringify({ type, event_id: eventId, ...fields }))
  }

  /** Gives, once, the purpose of an event, or of the item that was given its id. */
  const purposeOf = (id: string | undefined): Purpose | undefined => {
    const purpose = purposes.get(id ?? "")
    purposes.delete(id ?? "")
    return purpose
  }

  return {
    nextEventId,
    purposeOf,
    /** Items are added in the order they were sent, which tells them apart if the vendor replaces their ids. */
    oldestContext() {
      for (const [id, purpose] of purposes) {
        if (purpose.for === "context" || purpose.for === "history") return purposeOf(id)
      }
      return undefined
    },
    configure: (session: object) => send("session.update", { session }),
    reconfigure(command: Command<"configure">) {
      standing = command.instructions ?? ""
      send("session.update", { session: { ...options.noChange, instructions: standing, tools: toolsOf(command) } })
    },
    probe: (session: object) => send("session.update", { session }, { for: "tidying" }),
    commit: () => send("input_audio_buffer.commit", {}),
    clear: () => send("input_audio_buffer.clear", {}, { for: "tidying" }),
    message({ parts }: Command<"message">) {
      const content = parts.map((part) => contentOf(part, options.takesImages))
      send("conversation.item.create", { item: { type: "message", role: "user", content } })
    },
    result({ answer, callId }: Command<"tool_result">) {
      const item = { type: "function_call_output", call_id: callId, output: answerText(answer) }
      send("conversation.item.create", { item }, { for: "result", callId })
    },
    context({ contextId, kind, text }: Command<"context">) {
      const id = nextEventId()
      const item = {
        id,
        type: "message",
        role: "system",
        content: [{ type: "input_text", text: framed({ kind, text }) }]
      }
      send("conversation.item.create", { item }, { for: "context", contextId }, id)
    },
    recall(this: void, earlier: HistoryItem) {
      const id = nextEventId()
      const item = { id, ...messageOf(earlier, "system") }
      send("conversation.item.create", { item }, earlier.role === "system" ? { for: "history" } : undefined, id)
    },

    respond(eventId: string, guidance: string | undefined) {
      // A response's instructions replace the session's, so these have to be repeated.
      const instructions = `${standing}\n\nFor this turn only, and ahead of anything above that conflicts with it:\n${guidance}`
      send(
        "response.create",
        guidance === undefined ? {} : { response: { instructions: instructions.trimStart() } },
        undefined,
        eventId
      )
    },
    cancel: (responseId: string | undefined) =>
      send("response.cancel", { response_id: responseId }, { for: "tidying" }),
    truncate: (itemId: string, atMs: number) =>
      send("conversation.item.truncate", { item_id: itemId, content_index: 0, audio_end_ms: atMs }, { for: "tidying" })
  }
}

export type Commands = ReturnType<typeof makeCommands>
