import { answer, question, toolCall, usage } from "../script.mjs"
import { formats } from "../speech.mjs"
import { Model } from "./model.mjs"

const formatsByType = { "audio/pcm": formats.pcm24, "audio/pcmu": formats.mulaw }
const tokens = {
  input_tokens: usage.inputTokens,
  output_tokens: usage.outputTokens,
  total_tokens: usage.inputTokens + usage.outputTokens
}
let lastId = 0
const newId = (kind) => `${kind}_${++lastId}`

/** OpenAI Realtime, in whichever format the subject asks for. */
export class OpenAi extends Model {
  static provider = "openai-realtime"
  static keyName = "OPENAI_API_KEY"
  #session = { id: newId("sess"), object: "realtime.session", type: "realtime" }
  #lastItemId = null
  #questionId

  open() {
    super.open()
    this.#send("session.created", { session: this.#session })
  }

  receive({ audio, item, session, type }) {
    if (type === "input_audio_buffer.append") this.hear(audio)
    else if (type === "response.create") this.respond()
    else if (type === "session.update") this.#configure(session)
    else if (type === "conversation.item.create") {
      if (item.type === "function_call_output") this.toolResults++
      this.#addItem({ id: newId("item"), ...item })
    }
  }

  speechStarted() {
    this.#questionId = newId("item")
    const audio_start_ms = Math.round(this.call.up.arrivedMs)
    this.#send("input_audio_buffer.speech_started", { item_id: this.#questionId, audio_start_ms })
  }

  transcribe() {
    const item_id = this.#questionId
    this.#send("input_audio_buffer.speech_stopped", { item_id, audio_end_ms: Math.round(this.call.up.arrivedMs) })
    this.#send("input_audio_buffer.committed", { item_id, previous_item_id: this.#lastItemId })
    const content = [{ type: "input_audio", transcript: null }]
    this.#addItem({ id: item_id, type: "message", role: "user", status: "completed", content })
    const tell = (stage, fields) =>
      this.#send(`conversation.item.input_audio_transcription.${stage}`, { item_id, content_index: 0, ...fields })
    for (const word of question.words) tell("delta", { delta: `${word} ` })
    tell("completed", { transcript: question.words.join(" ") })
  }

  callTool() {
    const call = { call_id: newId("call"), name: toolCall.name, arguments: JSON.stringify(toolCall.arguments) }
    const { finish, tell } = this.#startItem({ type: "function_call", ...call })
    tell("function_call_arguments.done", call)
    finish()
  }

  sayNothing() {
    this.#endResponse(this.#startResponse(), [])
  }

  startAnswer() {
    const { finish, tell } = this.#startItem({ type: "message", role: "assistant", content: [] })
    let transcript = ""
    return {
      sendPiece(delta) {
        transcript += answer.word
        tell("output_audio_transcript.delta", { delta: answer.word })
        tell("output_audio.delta", { delta })
      },
      finish() {
        tell("output_audio.done")
        tell("output_audio_transcript.done", { transcript })
        finish({ content: [{ type: "output_audio", transcript }] })
      }
    }
  }

  #send(type, fields) {
    this.ws.send(JSON.stringify({ type, event_id: newId("event"), ...fields }))
  }

  #configure(changes) {
    for (const side of ["input", "output"]) {
      this[side] = formatsByType[changes.audio?.[side]?.format?.type] ?? this[side]
    }
    this.#session = { ...this.#session, ...changes }
    this.#send("session.updated", { session: this.#session })
    this.call.onReady(this)
  }

  #addItem(item) {
    this.#send("conversation.item.added", { previous_item_id: this.#lastItemId, item })
    this.#lastItemId = item.id
  }

  #startResponse() {
    const id = newId("resp")
    this.#send("response.created", { response: { id, object: "realtime.response", status: "in_progress", output: [] } })
    return id
  }

  #endResponse(id, output) {
    const response = { id, object: "realtime.response", status: "completed", output, usage: tokens }
    this.#send("response.done", { response })
  }

  /** Starts a response of one item. */
  #startItem(fields) {
    const place = { response_id: this.#startResponse(), output_index: 0 }
    const item = { id: newId("item"), status: "in_progress", ...fields }
    this.#send("response.output_item.added", { ...place, item })
    this.#addItem(item)
    return {
      tell: (type, more) => this.#send(`response.${type}`, { ...place, item_id: item.id, content_index: 0, ...more }),
      finish: (more) => {
        const whole = { ...item, ...more, status: "completed" }
        this.#send("response.output_item.done", { ...place, item: whole })
        this.#endResponse(place.response_id, [whole])
      }
    }
  }
}
