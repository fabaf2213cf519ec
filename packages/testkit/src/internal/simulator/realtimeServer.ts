import { type Effect, Predicate, type Result } from "effect"
import type { Actor, Cue, Stage } from "./actor.ts"
import { type Conversation, makeConversation } from "./realtimeConversation.ts"
import { type Emit, type ResponseOptions, type ResponseStyle, startResponse } from "./realtimeResponse.ts"
import { type Backstage, type Refusal, refusedConfiguration, serveTyped } from "./vendor.ts"

/** An item from the client, as far as the simulator reads it. */
type Item = { readonly id?: string | undefined } & (
  | { readonly type: "message"; readonly role: string; readonly content: ReadonlyArray<object> }
  | { readonly type: "function_call"; readonly call_id?: string | undefined }
  | { readonly type: "function_call_output"; readonly call_id: string; readonly output: string }
  | { readonly type: `mcp_${string}` }
)

export const textOf = (parts: ReadonlyArray<object>) =>
  parts.map((part) => ("text" in part && Predicate.isString(part.text) ? part.text : "")).join("")

/** What the servers of the Realtime protocol's dialects share: the conversation, its responses and its refusals. */
export const makeRealtimeServer = (
  backstage: Backstage,
  styleOf: (emit: Emit, conversation: Conversation) => ResponseStyle,
  resumed?: Actor
) => {
  const conversation = makeConversation()
  let actor = resumed
  const running = new Map<string, ReturnType<typeof startResponse>>()
  /** The one response that writes to the conversation. Those out of band run beside it. */
  let activeId = ""
  /** What has come since the last response that a new one would be about. */
  const unanswered = new Set<Cue>()

  const emit: Emit = (type, fields) => backstage.send({ type, event_id: backstage.newId("event"), ...fields })
  const style = styleOf(emit, conversation)
  const theActor = () => (actor ??= backstage.actorFor([]))

  const perform = (options: ResponseOptions, performance: (stage: Stage) => Effect.Effect<boolean>) => {
    const onDone = (id: string) => void running.delete(id)
    const response = startResponse({ ...options, backstage, emit, style, conversation, performance, onDone })
    running.set(response.id, response)
    if (options.outOfBand !== true) activeId = response.id
  }

  return {
    emit,
    style,
    conversation,
    perform,
    actor: theActor,
    active: () => running.get(activeId),
    transcribe: (speechMs: number) => theActor().transcribe(speechMs),
    admit(tools: ReadonlyArray<{ readonly type?: unknown; readonly name?: unknown }> = []): Refusal | undefined {
      actor ??= backstage.actorFor(tools.map((tool) => tool.name).filter(Predicate.isString))
      return backstage.refuses(actor) ? refusedConfiguration : undefined
    },
    addSpeech(speechMs: number) {
      conversation.input.audioMs += speechMs
      unanswered.add("caller")
    },
    addItem(item: Item, after?: string): Refusal | void {
      if (after !== undefined && after !== "root" && conversation.get(after) === undefined) {
        return ["invalid_value", `The conversation has no item ${after}.`, "previous_item_id"]
      }
      if (item.type === "function_call") conversation.calls.set(item.call_id ?? "", true)
      else if (item.type === "message") {
        const text = textOf(item.content)
        // The client names what is history or context, and not what the caller types.
        if (item.role === "user" && item.id === undefined) unanswered.add("caller")
        else theActor().recallHistory(item.role, text)
        conversation.input.characters += text.length
      } else if (item.type === "function_call_output") {
        if (!conversation.calls.has(item.call_id)) {
          return ["invalid_tool_call_id", `The conversation has no call ${item.call_id}.`]
        }
        unanswered.add("tool_result")
        conversation.input.characters += item.output.length
      }
      const stored = { status: "completed", ...item, id: item.id ?? backstage.newId("item") }
      conversation.add(stored, after)
      style.added(stored)
    },
    deleteItem(item_id: string): Refusal | void {
      if (!conversation.remove(item_id)) return ["item_delete_invalid_item_id", `There is no item ${item_id}.`]
      emit("conversation.item.deleted", { item_id })
    },
    /** With no cue, it answers what has gone unanswered. */
    respond(options: ResponseOptions, given?: Cue) {
      const owed = options.outOfBand
        ? undefined
        : (["tool_result", "caller"] as const).find((cue) => unanswered.has(cue))
      const cue = given ?? owed ?? "request"
      unanswered.delete(cue)
      perform(options, (stage) => theActor().answer(cue, stage))
    },
    cancel(responseId = activeId): Refusal | void {
      const response = running.get(responseId)
      if (response === undefined) return ["response_cancel_not_active", "There is no active response to cancel."]
      response.cancel("client_cancelled")
    },
    /** Gives what takes the client's frames, and refuses those that `read` or `handle` objects to. */
    serve: <Request extends { readonly type: string }>(
      read: (frame: unknown) => Result.Result<Request, Refusal>,
      handle: (request: Request) => Refusal | void
    ) =>
      serveTyped(backstage, {
        read,
        handle,
        audioType: "input_audio_buffer.append",
        refuse: (error, event_id) => emit("error", { error: { ...error, event_id } })
      })
  }
}
