import { Equal, Predicate } from "effect"
import type { HistoryItem, ProviderCommand } from "effect-duplex"
import { Recent } from "#common/recent"
import { contentOf, messageOf } from "../history.ts"
import { answerText, framed, type Outbox } from "../wire.ts"
import type { Frame } from "../settings.ts"
import type { Dialect } from "./dialect.ts"

type Command<Type> = Extract<ProviderCommand, { type: Type }>

/** What a client event was for, in case the vendor refuses it. */
export type Purpose =
  | { readonly for: "result"; readonly callId: string }
  | { readonly for: "context"; readonly contextId: string }
  | { readonly for: "tidying" | "history" }

const idPrefix = "duplex_"

/** The id, if it is one of ours. A vendor may put an id of its own where ours should be. */
export const ownId = (id: string | null | undefined) => (id?.startsWith(idPrefix) === true ? id : undefined)

/** Writes the client's events, and remembers what each was for. */
export const makeCommands = (out: Outbox, options: Dialect, onTextItem: () => void) => {
  const purposes = new Recent<string, Purpose>(512)
  let count = 0
  /** The session's settings, as the vendor was last sent them. */
  let standing: Frame = {}
  /**
   * Whether a result, history or text to say came after the last typed message. Forcing a tool call then could repeat
   * it.
   */
  let hasNews = false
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

  /** Adds a message that has its event's id, and gives that. */
  const addMessage = (message: HistoryItem, purpose: Purpose | undefined) => {
    const id = nextEventId()
    send("conversation.item.create", { item: { id, ...messageOf(message, "system") } }, purpose, id)
    return id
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
    configure(frame: Frame) {
      standing = { ...frame.session }
      send("session.update", frame)
    },
    /** Only what has changed goes with the instructions and the tools: some settings are refused once there is audio. */
    reconfigure(frame: Frame) {
      const before = standing
      standing = { ...frame.session }
      const changes = Object.entries(standing).filter(
        ([name, value]) => name === "instructions" || name === "tools" || !Equal.equals(value, before[name])
      )
      send("session.update", { ...frame, session: { ...options.noChange, ...Object.fromEntries(changes) } })
    },
    probe: (session: object) => send("session.update", { session }, { for: "tidying" }),
    commit: () => send("input_audio_buffer.commit", {}),
    clear: () => send("input_audio_buffer.clear", {}, { for: "tidying" }),
    clearOutput: () => send("output_audio_buffer.clear", {}, { for: "tidying" }),
    /** Adds an empty note, and gives its id. The vendor's answer names the item before it. */
    bookmark: () => addMessage({ role: "system", text: "." }, { for: "tidying" }),
    retrieve: (itemId: string) => send("conversation.item.retrieve", { item_id: itemId }, { for: "tidying" }),
    remove: (itemId: string) => send("conversation.item.delete", { item_id: itemId }, { for: "tidying" }),
    message({ parts }: Command<"message">) {
      const content = contentOf(parts, (mediaType) => !!options.takesImages && /^image\/(png|jpeg)$/i.test(mediaType))
      send("conversation.item.create", { item: { type: "message", role: "user", content } })
      hasNews = false
      onTextItem()
    },
    result({ answer, callId }: Command<"tool_result">) {
      const item = { type: "function_call_output", call_id: callId, output: answerText(answer) }
      send("conversation.item.create", { item }, { for: "result", callId })
      hasNews = true
    },
    context({ contextId, kind, text }: Command<"context">) {
      addMessage({ role: "system", text: framed({ kind, text }) }, { for: "context", contextId })
      hasNews ||= kind === "say"
      onTextItem()
    },
    recall(this: void, earlier: HistoryItem) {
      addMessage(earlier, earlier.role === "system" ? { for: "history" } : undefined)
      hasNews = true
      onTextItem()
    },

    respond(eventId: string, guidance: string | undefined) {
      // A response's instructions replace the session's, so these have to be repeated.
      const always = Predicate.isString(standing.instructions) ? standing.instructions : ""
      const instructions = `${always}\n\nFor this turn only, and ahead of anything above that conflicts with it:\n${guidance}`
      const response = {
        ...(guidance !== undefined && { instructions: instructions.trimStart() }),
        ...(options.forcesCalls && hasNews && { tool_choice: "auto" })
      }
      send("response.create", Object.keys(response).length === 0 ? {} : { response }, undefined, eventId)
    },
    cancel: (responseId: string | undefined) =>
      send("response.cancel", { response_id: responseId }, { for: "tidying" }),
    truncate: (itemId: string, atMs: number) =>
      send("conversation.item.truncate", { item_id: itemId, content_index: 0, audio_end_ms: atMs }, { for: "tidying" })
  }
}

export type Commands = ReturnType<typeof makeCommands>
