import { Clock, Effect } from "effect"
import { codecOf } from "./codec.ts"
import { Request, type Session } from "./grokRequests.ts"
import { makeRealtimeServer, textOf } from "./realtimeServer.ts"
import { grokStyle } from "./realtimeStyles.ts"
import { readerOf } from "./rules.ts"
import { makeVad } from "./vad.ts"
import type { Refusal, Vendor } from "./vendor.ts"

const read = readerOf(Request, "ignore")
const pingMs = 10_000

/** A server for xAI's dialect of the Realtime protocol, with its quirks. */
export const grokVendor: Vendor = (backstage) => {
  const wanted = new URLSearchParams(backstage.url.replace(/^[^?]*/, "")).get("conversation_id") ?? ""
  const resumed = backstage.conversations.get(wanted)
  const conversationId = resumed === undefined ? backstage.newId("conv") : wanted
  const bill = { ms: resumed?.billedMs() ?? 0 }
  const server = makeRealtimeServer(backstage, (emit) => grokStyle(emit, bill), resumed?.actor)
  const { emit } = server
  const identity = { id: backstage.newId("sess"), model: "simulator", modalities: ["audio"] }
  let session: Session = { instructions: "", voice: "ara" }
  let inputCodec = codecOf()
  /** The item of speech that has begun and has not been committed. */
  let speechItem: string | undefined
  let bufferedMs = 0
  /** Whether the last input was a commit that has been answered. */
  let answeredCommit = false

  const respond = (cue?: "caller", metadata?: object | null) => {
    server.active()?.cancel("client_cancelled")
    server.respond({ format: session.audio?.output?.format, metadata }, cue)
  }

  const recite = (text: string) => {
    server.active()?.cancel("client_cancelled")
    server.perform({ format: session.audio?.output?.format }, (stage) => server.actor().recite(text, stage))
  }

  const transcribed = (event: "updated" | "completed", fields: object) => {
    if (session.audio?.input?.transcription === undefined) return
    emit(`conversation.item.input_audio_transcription.${event}`, { content_index: 0, ...fields })
  }

  /** Detected speech is answered before its end is told, and committed speech after. */
  const endTurn = (item_id: string, speechMs: number, detected: boolean, atMs: number) => {
    speechItem = undefined
    const transcript = server.transcribe(speechMs)
    const words = transcript.split(" ")
    for (const draft of [`${words[0]}?`, words.slice(0, Math.ceil(words.length / 2)).join(" ")]) {
      transcribed("updated", { item_id, transcript: draft })
      transcribed("completed", { item_id, transcript: draft, status: "in_progress" })
    }
    server.addSpeech(speechMs)
    if (detected) respond("caller")
    emit("input_audio_buffer.speech_stopped", { item_id, audio_end_ms: Math.round(atMs) })
    emit("input_audio_buffer.committed", { item_id })
    transcribed("completed", { item_id, transcript, status: "completed" })
    if (!detected) respond("caller")
  }

  // Speech is found even with no turn detection, but then only a commit ends it.
  const listen = () =>
    makeVad({
      started(atMs) {
        if (speechItem !== undefined) return
        if (session.turn_detection != null) server.active()?.cancel("turn_detected")
        const id = (speechItem = backstage.newId("item"))
        emit("input_audio_buffer.speech_started", { item_id: id, audio_start_ms: atMs })
        const content = [{ type: "input_audio", transcript: "" }]
        const item = { id, type: "message", status: "in_progress", role: "user", content }
        server.conversation.add(item)
        emit("conversation.item.added", { item })
      },
      stopped(atMs, speechMs) {
        if (session.turn_detection == null || speechItem === undefined) return
        bufferedMs = 0
        endTurn(speechItem, speechMs, true, atMs)
      }
    })
  let detect = listen()

  const emptyBuffer = () => {
    speechItem = undefined
    bufferedMs = 0
    answeredCommit = false
    detect = listen()
  }

  const commit = () => {
    const [item, ms] = [speechItem, bufferedMs]
    emptyBuffer()
    if (item !== undefined) {
      answeredCommit = true
      endTurn(item, ms, false, ms)
    } else if (ms > 0) emit("input_audio_buffer.committed", { item_id: backstage.newId("item") })
  }

  const configure = (update: Session): Refusal | void => {
    const refusal = server.admit(update.tools)
    if (refusal !== undefined) return refusal
    const input = { ...session.audio?.input, ...update.audio?.input }
    session = { ...session, ...update, audio: { input, output: { ...session.audio?.output, ...update.audio?.output } } }
    inputCodec = codecOf(input.format)
    if (session.resumption?.enabled === true) {
      backstage.conversations.set(conversationId, { actor: server.actor(), billedMs: () => bill.ms })
    }
    const tools = session.tools?.map(({ type, ...rest }) =>
      type === "function" ? { type, function: rest } : { type, ...rest }
    )
    const oddities = { input_audio_format: "not specified", output_audio_format: "not specified", temperature: -1 }
    emit("session.updated", { session: { ...identity, ...session, ...oddities, tools } })
  }

  emit("session.created", { session: { ...identity, ...session, turn_detection: { type: null }, tools: [] } })
  emit("conversation.created", { conversation: { id: conversationId } })
  backstage.limit(7_200_000, () => backstage.close(1000, ""))
  const ping = Effect.map(Clock.currentTimeMillis, (timestamp) => emit("ping", { timestamp }))
  backstage.fork(Effect.forever(Effect.andThen(ping, Effect.sleep(pingMs))))

  return server.serve(read, (request) => {
    switch (request.type) {
      case "session.update":
        return configure(request.session)
      case "input_audio_buffer.append": {
        const pcm = inputCodec.decode(request.audio)
        bufferedMs += inputCodec.msOf(pcm)
        return detect(pcm, inputCodec.sampleRate, session.turn_detection?.silence_duration_ms ?? 500)
      }
      case "input_audio_buffer.commit":
        return commit()
      case "input_audio_buffer.clear":
        emptyBuffer()
        return emit("input_audio_buffer.cleared", {})
      case "conversation.item.create":
        answeredCommit = false
        return request.item.type === "force_message"
          ? recite(textOf(request.item.content))
          : server.addItem(request.item)
      case "conversation.item.delete":
        return server.deleteItem(request.item_id)
      case "conversation.item.truncate":
        // The vendor's truncation is unreliable. That is no fault of the client's, so it is not among the refusals.
        return emit("error", {
          error: {
            type: "invalid_request_error",
            message: "The item could not be truncated.",
            event_id: backstage.newId("event")
          }
        })
      case "response.create":
        if (session.turn_detection == null && speechItem !== undefined) return commit()
        return answeredCommit ? undefined : respond(undefined, request.response?.metadata)
      case "response.cancel":
        answeredCommit &&= server.active() === undefined
        return server.cancel(request.response_id)
    }
  })
}
