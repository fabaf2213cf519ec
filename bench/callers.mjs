// A browser's, Twilio's or Asterisk's end of a call.
import { createHmac } from "node:crypto"
import { once } from "node:events"
import WebSocket from "ws"
import { noiseFrame } from "./clock.mjs"

const microphone = noiseFrame()
const media = JSON.stringify({
  event: "media",
  streamSid: "MZ1",
  media: { track: "inbound", payload: Buffer.from(microphone).toString("base64", 0, 160) }
})

let calls = 0

const signed = {
  "x-twilio-signature": createHmac("sha1", "bench").update("wss://bench.example/twilio").digest("base64")
}

/** Starts a call, and gives what sends a frame of it. It reports playout as each kind of client does. */
export async function dial(url, path, onFrame) {
  const ws = new WebSocket(url, { auth: "duplex:bench", headers: signed })
  const send = (message) => ws.send(JSON.stringify(message))
  await once(ws, "open")
  if (path === "twilio") {
    ws.on("message", (data) => {
      const message = JSON.parse(data)
      if (message.event === "media") onFrame()
      // A mark comes back when the audio before it has been played.
      else if (message.event === "mark") setTimeout(send, 150, message)
    })
    const callSid = `CA${++calls}`
    const token = createHmac("sha256", "bench").update(`effect-duplex stream ${callSid}`).digest("base64url")
    send({ event: "start", start: { streamSid: "MZ1", callSid, customParameters: { "duplex-token": token } } })
  } else if (path === "asterisk") {
    ws.on("message", (data, binary) => {
      if (binary) return onFrame()
      const { command, correlation_id } = JSON.parse(data)
      if (command === "MARK_MEDIA") setTimeout(send, 150, { event: "MEDIA_MARK_PROCESSED", correlation_id })
    })
    send({ event: "MEDIA_START", format: "ulaw", channel_variables: { DUPLEX_CALL: `${++calls}` } })
  } else {
    let frames = 0
    ws.on("message", (data, binary) => {
      if (!binary) return
      onFrame()
      if (++frames % 12 !== 0) return
      const { startSample, streamId } = JSON.parse(data.subarray(4, 4 + data.readUInt32LE(0)))
      send({ type: "playout", streamId, playedThroughSample: startSample })
    })
    send({ type: "start" })
  }
  const frame = { twilio: media, asterisk: microphone.subarray(0, 160) }[path] ?? microphone
  return () => ws.send(frame)
}
