/**
 * How each dialect of the Realtime protocol tells of items and responses.
 */
import type { Conversation, StoredItem } from "./realtimeConversation.ts"
import type { Amount, Emit, ResponseStyle } from "./realtimeResponse.ts"

/** Made up, at about the vendors' rates: a token for 100 ms in, for 50 ms out, and for four characters. */
const usageOf = (input: Amount, output: Amount, details: { readonly input: object; readonly output?: object }) => {
  const heard = { text_tokens: Math.ceil(input.characters / 4), audio_tokens: Math.ceil(input.audioMs / 100) }
  const said = { text_tokens: Math.ceil(output.characters / 4), audio_tokens: Math.ceil(output.audioMs / 50) }
  const [input_tokens, output_tokens] = [heard.text_tokens + heard.audio_tokens, said.text_tokens + said.audio_tokens]
  return {
    total_tokens: input_tokens + output_tokens,
    input_tokens,
    output_tokens,
    input_token_details: { ...heard, ...details.input },
    output_token_details: { ...said, ...details.output }
  }
}

export const openAiStyle = (emit: Emit, conversation: Conversation): ResponseStyle => {
  const tell = (moment: "added" | "done", item: StoredItem) => {
    if (conversation.get(item.id) === undefined) return
    emit(`conversation.item.${moment}`, { previous_item_id: conversation.before(item.id), item })
  }

  return {
    added(item) {
      tell("added", item)
      tell("done", item)
    },
    created: (heading) =>
      emit("response.created", { response: { ...heading, status: "in_progress", output: [], usage: null } }),
    opened(place, item) {
      emit("response.output_item.added", { ...place, item })
      tell("added", item)
    },
    spoke(ids, transcript) {
      emit("response.output_audio.done", ids)
      emit("response.output_audio_transcript.done", { ...ids, transcript })
      return { type: "output_audio", transcript }
    },
    called: (ids, call) => emit("response.function_call_arguments.done", { ...ids, ...call }),
    closed(place, item) {
      tell("done", item)
      emit("response.output_item.done", { ...place, item })
    },
    closesCutItems: true,
    done({ details, heading, input, items, output, status }) {
      const usage = usageOf(input, output, { input: { cached_tokens: 0 } })
      const status_details = details && { type: status, ...details }
      emit("response.done", { response: { ...heading, status, status_details, output: items, usage } })
    }
  }
}

export const grokStyle = (emit: Emit, bill: { ms: number }): ResponseStyle => {
  const blank = { output: [], status_details: "unimplemented", usage: {} }
  let counted = { audioMs: 0, characters: 0 }

  return {
    added: (item) => emit("conversation.item.added", { item: { ...item, status: "completed" } }),
    created: (heading) => emit("response.created", { response: { ...heading, status: "in_progress", ...blank } }),
    opened(place, item) {
      const at = { ...place, output_index: 0 }
      emit("response.output_item.added", { ...at, item: { role: "user", ...item, content: undefined } })
      emit("conversation.item.added", { item: { role: "tool", ...item } })
      if (item.type !== "message") return
      const part = { type: "audio", transcript: "" }
      emit("response.content_part.added", { ...at, item_id: item.id, content_index: 0, part })
    },
    spoke(ids, transcript) {
      emit("response.output_audio_transcript.done", { ...ids, transcript })
      emit("response.content_part.done", ids)
      emit("response.output_audio.done", ids)
      return { type: "audio", transcript }
    },
    called(ids, call) {
      emit("response.function_call_arguments.delta", { ...ids, call_id: call.call_id, delta: call.arguments })
      emit("response.function_call_arguments.done", { ...ids, ...call })
    },
    closed: (place, item) =>
      emit("response.output_item.done", {
        ...place,
        output_index: 0,
        item: { role: "user", ...item, content: undefined }
      }),
    closesCutItems: false,
    /** Tokens count only what is new, and seconds are a running total. A reply that speech cut says it is complete. */
    done({ details, heading, input, items, output, status }) {
      const fresh = { audioMs: input.audioMs - counted.audioMs, characters: input.characters - counted.characters }
      counted = input
      bill.ms += fresh.audioMs + output.audioMs
      const usage = {
        ...usageOf(fresh, output, { input: { grok_tokens: 0 }, output: { grok_tokens: 0 } }),
        output_audio_seconds: output.audioMs / 1000,
        billable_audio_seconds: Math.ceil(bill.ms / 1000)
      }
      const outcome =
        details?.reason === "turn_detected"
          ? { status: "completed" }
          : { status, output: items, ...(status === "failed" && { status_details: details }) }
      emit("response.done", { response: { ...heading, ...blank, ...outcome }, response_id: heading.id, usage })
    }
  }
}
