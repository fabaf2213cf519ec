// The least that carries the same call: `ws` and JSON, with the base64 passed through and a mark after each piece.
import WebSocket from "ws"
import { answerCalls, flags } from "./peer.mjs"
import { logsIn } from "./relayLog.mjs"

const openLog = flags.store === undefined ? undefined : await logsIn(flags.store)
const format = { type: "audio/pcmu" }

/** In G.711, the three bits after the sign are all set in the quietest samples. */
const isQuiet = (bytes, from, to) => {
  for (let index = from; index < to; index++) if ((bytes[index] & 0x70) !== 0x70) return false
  return true
}

/** After two seconds of quiet, passes frames on five at a time, until one has sound. */
function gathering(pass) {
  const waiting = Buffer.alloc(5 * 160)
  let length = 0
  let quietFrames = 0
  return (base64) => {
    const from = length
    length += waiting.write(base64, from, "base64")
    quietFrames = isQuiet(waiting, from, length) ? quietFrames + 1 : 0
    if (quietFrames > 100 && length < waiting.length) return
    pass(from === 0 ? base64 : waiting.toString("base64", 0, length))
    length = 0
  }
}

answerCalls((twilio) => {
  const openAi = new WebSocket(flags.url, { perMessageDeflate: false })
  const log = openLog?.()
  let streamSid
  let pieces = 0
  const toVendor = (event) => openAi.send(JSON.stringify(event))
  const toCaller = (event, body) => twilio.send(JSON.stringify({ event, streamSid, [event]: body }))
  const append = (audio) => {
    toVendor({ type: "input_audio_buffer.append", audio })
    log?.addAudio(audio)
  }
  const onFrame = flags.gather ? gathering(append) : append

  twilio.on("message", (data) => {
    const message = JSON.parse(data)
    if (message.event === "media") onFrame(message.media.payload)
    else if (message.event === "mark") log?.addEvent({ type: "mark" })
    else if (message.event === "start") streamSid = message.streamSid
  })
  twilio.on("close", () => {
    openAi.close()
    log?.close()
  })

  openAi.on("open", () => {
    toVendor({
      type: "session.update",
      session: { type: "realtime", audio: { input: { format }, output: { format } } }
    })
  })
  openAi.on("message", (data) => {
    const event = JSON.parse(data)
    if (event.type === "response.output_audio.delta") {
      toCaller("media", { payload: event.delta })
      toCaller("mark", { name: String(++pieces) })
      log?.addAudio(event.delta)
    } else log?.addEvent(event)
    if (event.type === "response.function_call_arguments.done") {
      const item = { type: "function_call_output", call_id: event.call_id, output: "shipped" }
      toVendor({ type: "conversation.item.create", item })
      toVendor({ type: "response.create" })
    }
  })
})
