import { Schema } from "effect"
import { Recent } from "#common/recent"
import type { Actor, Cue } from "./actor.ts"
import type { Item } from "./realtimeRequests.ts"
import { type Conversation, type Emit, type ResponseStyle, startResponse } from "./realtimeResponse.ts"
import { type Backstage, type Refusal, serveTyped } from "./vendor.ts"

/** What the servers of the Realtime protocol's dialects share: the conversation, its responses and its refusals. */
export const makeRealtimeServer = (backstage: Backstage, styleOf: (emit: Emit) => ResponseStyle, resumed?: Actor) => {
  const conversation: Conversation = {
    audioMs: new Recent(4096),
    calls: new Recent(4096),
    inputAudioMs: 0,
    inputCharacters: 0
  }
  let actor = resumed
  let active: ReturnType<typeof startResponse> | undefined
  /** What has come since the last response that a new one would be about. */
  const unanswered = new Set<Cue>()

  const emit: Emit = (type, fields) => backstage.send({ type, event_id: backstage.newId("event"), ...fields })
  const style = styleOf(emit)
  const theActor = () => (actor ??= backstage.actorFor([]))

  return {
    emit,
    style,
    conversation,
    actor: theActor,
    active: () => active,
    transcribe: (speechMs: number) => theActor().transcribe(speechMs),
    admit(tools: ReadonlyArray<{ readonly name: string }> = []): Refusal | undefined {
      actor ??= backstage.actorFor(tools.map((tool) => tool.name))
      return backstage.isArmed("refused_configuration") || actor.refusesConfiguration
        ? ["invalid_value", "The simulator was asked to refuse this configuration."]
        : undefined
    },
    addSpeech(speechMs: number) {
      conversation.inputAudioMs += speechMs
      unanswered.add("caller")
    },
    addItem(item: Item): Refusal | void {
      if (item.type === "function_call") conversation.calls.set(item.call_id, true)
      else if (item.type === "message") {
        const text = item.content.map((part) => ("text" in part ? part.text : "")).join("")
        // The client names what is history or context, and not what the caller types.
        if (item.role === "user" && item.id === undefined) unanswered.add("caller")
        else theActor().recall(item.role, text)
        conversation.inputCharacters += text.length
      } else {
        if (!conversation.calls.has(item.call_id)) {
          return ["invalid_tool_call_id", `The conversation has no call ${item.call_id}.`]
        }
        unanswered.add("tool_result")
        conversation.inputCharacters += item.output.length
      }
      style.added({ ...item, id: item.id ?? backstage.newId("item") })
    },
    /** With no cue, it answers what has gone unanswered. */
    respond(textOnly: boolean, given?: Cue) {
      const cue = given ?? (["tool_result", "caller"] as const).find((each) => unanswered.has(each)) ?? "request"
      unanswered.delete(cue)
      const onDone = () => (active = undefined)
      active = startResponse({ backstage, emit, style, conversation, actor: theActor(), cue, textOnly, onDone })
    },
    cancel(responseId: string | undefined): Refusal | void {
      if (active === undefined || (responseId ?? active.id) !== active.id) {
        return ["response_cancel_not_active", "There is no active response to cancel."]
      }
      active.cancel("client_cancelled")
    },
    /** Gives what takes the client's frames, and refuses those that miss the schema or that `handle` objects to. */
    serve: <Request extends { readonly type: string }>(
      schema: Schema.Decoder<Request>,
      handle: (request: Request) => Refusal | void
    ) =>
      serveTyped(backstage, {
        decode: Schema.decodeUnknownResult(schema),
        handle,
        audioType: "input_audio_buffer.append",
        refuse: (error, event_id) => emit("error", { error: { ...error, event_id } })
      })
  }
}
