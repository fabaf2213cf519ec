import { codecOf } from "./codec.ts"
import { Request, type ResponseSettings, type Session } from "./realtimeRequests.ts"
import { makeRealtimeServer } from "./realtimeServer.ts"
import { initialSession, outputRefusal, updated } from "./realtimeSession.ts"
import { openAiStyle } from "./realtimeStyles.ts"
import { readerOf } from "./rules.ts"
import { makeVad } from "./vad.ts"
import type { Refusal, Vendor } from "./vendor.ts"

const read = readerOf(Request, "error")

/** A server for OpenAI's Realtime protocol. */
export const realtimeVendor: Vendor = (backstage) => {
  const server = makeRealtimeServer(backstage, openAiStyle)
  const { conversation, emit } = server
  const identity = { id: backstage.newId("sess"), object: "realtime.session", model: "simulator" }
  let session = initialSession
  let inputCodec = codecOf()
  let speechItem = ""
  let bufferedMs = 0

  const turnDetection = () => session.audio?.input?.turn_detection
  const state = () => ({ hasSpoken: conversation.audioMs.size > 0, isResponding: server.active() !== undefined })

  const respond = (own: ResponseSettings, cue?: "caller") =>
    server.respond(
      {
        textOnly: (own.output_modalities ?? session.output_modalities)?.[0] === "text",
        format: own.audio?.output?.format ?? session.audio?.output?.format,
        outOfBand: own.conversation === "none",
        metadata: own.metadata
      },
      cue
    )

  const commit = (item_id: string, speechMs: number) => {
    bufferedMs = 0
    server.addSpeech(speechMs)
    const content = (transcript: string | null) => [{ type: "input_audio", transcript }]
    const item = { id: item_id, type: "message", status: "completed", role: "user", content: content(null) }
    conversation.add(item)
    emit("input_audio_buffer.committed", { item_id, previous_item_id: conversation.before(item_id) })
    server.style.added(item)
    if (session.audio?.input?.transcription == null) return
    const transcript = server.transcribe(speechMs)
    conversation.change(item_id, { content: content(transcript) })
    emit("conversation.item.input_audio_transcription.completed", { item_id, content_index: 0, transcript })
  }

  const detect = makeVad({
    started(atMs) {
      speechItem = backstage.newId("item")
      emit("input_audio_buffer.speech_started", { item_id: speechItem, audio_start_ms: atMs })
      if (turnDetection()?.interrupt_response === true) server.active()?.cancel("turn_detected")
    },
    stopped(atMs, speechMs) {
      emit("input_audio_buffer.speech_stopped", { item_id: speechItem, audio_end_ms: atMs })
      commit(speechItem, speechMs)
      const answers = session.type === "realtime" && turnDetection()?.create_response === true
      if (answers && server.active() === undefined) respond({}, "caller")
    }
  })

  const hear = (pcm: Uint8Array) => {
    bufferedMs += inputCodec.msOf(pcm)
    const turns = turnDetection()
    if (turns == null) return
    detect(pcm, inputCodec.sampleRate, (turns.type === "server_vad" ? turns.silence_duration_ms : undefined) ?? 500)
  }

  const configure = (update: Session): Refusal | void => {
    const refusal = outputRefusal(session, update.audio?.output, state()) ?? server.admit(update.tools)
    if (refusal !== undefined) return refusal
    session = updated(session, update)
    inputCodec = codecOf(session.audio?.input?.format)
    emit("session.updated", { session: { ...session, ...identity, expires_at } })
  }

  const truncate = (item_id: string, audio_end_ms: number): Refusal | void => {
    const audioMs = conversation.get(item_id) && conversation.audioMs.get(item_id)
    if (audioMs === undefined) {
      return ["item_truncate_invalid_item_id", `The conversation has no audio item ${item_id}.`]
    }
    if (audio_end_ms > audioMs) {
      return ["invalid_value", `The item has ${audioMs} ms of audio, and cannot be truncated at ${audio_end_ms} ms.`]
    }
    conversation.audioMs.set(item_id, audio_end_ms)
    // The vendor cannot tell which words were heard, and so forgets them all.
    conversation.change(item_id, { content: [{ type: "output_audio", transcript: "" }] })
    emit("conversation.item.truncated", { item_id, content_index: 0, audio_end_ms })
  }

  const request = (own: ResponseSettings): Refusal | void => {
    const active = server.active()
    if (active !== undefined && own.conversation !== "none") {
      return [
        "conversation_already_has_active_response",
        `The conversation already has an active response: ${active.id}.`
      ]
    }
    return outputRefusal(session, own.audio?.output, state()) ?? respond(own)
  }

  const expires_at = backstage.limit(3_600_000, () => {
    emit("error", {
      error: { type: "invalid_request_error", code: "session_expired", message: "The session has reached its limit." }
    })
    backstage.close(1001, "The session has reached its limit.")
  })
  emit("session.created", { session: { ...session, ...identity, expires_at } })

  return server.serve(read, (event) => {
    switch (event.type) {
      case "session.update":
        return configure(event.session)
      case "input_audio_buffer.append":
        return hear(inputCodec.decode(event.audio))
      case "input_audio_buffer.commit":
        if (bufferedMs < 100) return ["input_audio_buffer_commit_empty", "The buffer holds less than 100 ms of audio."]
        return commit(backstage.newId("item"), bufferedMs)
      case "input_audio_buffer.clear":
        bufferedMs = 0
        return emit("input_audio_buffer.cleared", {})
      case "conversation.item.create":
        return server.addItem(event.item, event.previous_item_id ?? undefined)
      case "conversation.item.retrieve": {
        const item = conversation.get(event.item_id)
        if (item === undefined) return ["item_retrieve_invalid_item_id", `There is no item ${event.item_id}.`]
        return emit("conversation.item.retrieved", { item })
      }
      case "conversation.item.delete":
        return server.deleteItem(event.item_id)
      case "conversation.item.truncate":
        return truncate(event.item_id, event.audio_end_ms)
      case "response.create":
        return request(event.response ?? {})
      case "response.cancel":
        return server.cancel(event.response_id)
    }
  })
}
