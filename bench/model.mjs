// The mock model: it speaks without a pause.
import { noiseFrame } from "./clock.mjs"

const RESPONSE_FRAMES = 250 // 5 s
const TRANSCRIPT_EVERY = 10 // 5 deltas a second
export const pcm = Buffer.from(noiseFrame())
export const stats = { connections: 0 }
let ids = 0

/** One connection that speaks OpenAI Realtime. */
export class Realtime {
  frame = 0
  sent = 0
  /** The first response is cut short by a different amount for each session, so their turns end at different times. */
  length = RESPONSE_FRAMES - ((97 * stats.connections) % (RESPONSE_FRAMES - TRANSCRIPT_EVERY))
  constructor(ws, onConfigured) {
    this.ws = ws
    const session = { id: `sess_${++ids}`, type: "realtime", object: "realtime.session" }
    this.send("session.created", { session })
    ws.on("error", () => {})
    ws.on("message", (data) => {
      const event = JSON.parse(data)
      if (event.type === "session.update") {
        this.send("session.updated", { session: Object.assign(session, event.session) })
        onConfigured?.(this)
      } else if (event.type === "conversation.item.create") {
        this.send("conversation.item.added", { previous_item_id: null, item: { id: `item_${++ids}`, ...event.item } })
      }
    })
  }
  send(type, body) {
    this.ws.send(JSON.stringify({ type, event_id: `event_${++ids}`, ...body }))
  }
  tick() {
    if (this.frame === 0) this.begin()
    this.send("response.output_audio.delta", { ...this.ref, delta: pcm.toString("base64") })
    this.sent++
    if (this.frame % TRANSCRIPT_EVERY === 0) {
      this.send("response.output_audio_transcript.delta", { ...this.ref, delta: "word " })
    }
    if (++this.frame === this.length) this.end()
  }
  begin() {
    const response_id = `resp_${++ids}`
    const previous_item_id = this.item?.id ?? null
    const item = (this.item = {
      id: `item_${++ids}`,
      type: "message",
      role: "assistant",
      status: "in_progress",
      content: []
    })
    this.ref = { response_id, item_id: item.id, output_index: 0, content_index: 0 }
    this.send("response.created", {
      response: { id: response_id, object: "realtime.response", status: "in_progress", output: [] }
    })
    this.send("response.output_item.added", { response_id, output_index: 0, item })
    this.send("conversation.item.added", { previous_item_id, item })
    this.send("response.content_part.added", { ...this.ref, part: { type: "audio", transcript: "" } })
  }
  end() {
    const { response_id } = this.ref
    const transcript = "word ".repeat(Math.ceil(this.length / TRANSCRIPT_EVERY))
    const item = { ...this.item, status: "completed", content: [{ type: "output_audio", transcript }] }
    const usage = { input_tokens: 50, output_tokens: 100, total_tokens: 150 }
    this.send("response.output_audio.done", this.ref)
    this.send("response.output_audio_transcript.done", { ...this.ref, transcript })
    this.send("response.output_item.done", { response_id, output_index: 0, item })
    this.send("response.done", {
      response: { id: response_id, object: "realtime.response", status: "completed", output: [item], usage }
    })
    this.frame = 0
    this.length = RESPONSE_FRAMES
  }
  toolCall(args) {
    const item = {
      id: `item_${++ids}`,
      type: "function_call",
      status: "completed",
      call_id: "call_1",
      name: "ping",
      arguments: args
    }
    this.send("response.output_item.done", { response_id: this.ref.response_id, output_index: 1, item })
  }
}
