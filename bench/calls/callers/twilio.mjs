// Twilio: a signed webhook, and then a media stream that returns each mark when the audio before it has played.
import { createHmac, randomBytes } from "node:crypto"
import { createServer } from "node:http"
import WebSocket from "ws"
import { listen } from "../listen.mjs"
import { frameMs } from "../script.mjs"
import { formats } from "../speech.mjs"

export const format = formats.mulaw

const newSid = (prefix) => prefix + randomBytes(16).toString("hex")
const [accountSid, authToken] = [newSid("AC"), newSid("")]
const publicUrl = "https://bench.example"

const signatureOf = (url, form = {}) => {
  const fields = Object.keys(form).toSorted()
  const signed = url + fields.map((name) => name + form[name]).join("")
  return { "x-twilio-signature": createHmac("sha1", authToken).update(signed).digest("base64") }
}

/** The flags and variables with which `duplex serve` takes these calls. It asks the REST API only to hang up. */
export async function prepare() {
  const api = createServer((_, response) => {
    response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify({ status: "completed" }))
  })
  return {
    flags: ["--carrier", "twilio", "--public-url", publicUrl],
    env: {
      DUPLEX_TOKEN: newSid(""),
      TWILIO_ACCOUNT_SID: accountSid,
      TWILIO_AUTH_TOKEN: authToken,
      TWILIO_URL: `http://${await listen(api)}`
    }
  }
}

function openStream(ws, { callSid, customParameters }, { end, hear }) {
  const streamSid = newSid("MZ")
  let sequenceNumber = 0
  let frames = 0
  let quietAt = 0
  const send = (event, body) =>
    ws.send(JSON.stringify({ event, sequenceNumber: String(++sequenceNumber), streamSid, [event]: body }))

  ws.on("error", ({ message }) => end(message))
  ws.on("close", (code, reason) => end(`the stream closed with ${code} ${reason}`.trim()))
  ws.on("open", () => {
    ws.send(JSON.stringify({ event: "connected", protocol: "Call", version: "1.0.0" }))
    const mediaFormat = { encoding: "audio/x-mulaw", sampleRate: format.rate, channels: 1 }
    send("start", { streamSid, accountSid, callSid, tracks: ["inbound"], customParameters, mediaFormat })
  })
  ws.on("message", (data) => {
    const message = JSON.parse(data)
    const now = performance.now()
    quietAt = Math.max(quietAt, now)
    if (message.event === "media") {
      const ms = Buffer.byteLength(message.media.payload, "base64") / format.bytesPerMs
      quietAt += ms
      hear(ms)
    } else if (message.event === "mark") setTimeout(() => send("mark", message.mark), quietAt - now)
  })

  return {
    sessionId: () => `twilio-${callSid}`,
    say({ base64 }) {
      const timestamp = String(frames * frameMs)
      send("media", { track: "inbound", chunk: String(++frames), timestamp, payload: base64 })
    },
    hangUp() {
      if (ws.readyState === WebSocket.OPEN) send("stop", { accountSid, callSid })
      ws.close()
    }
  }
}

/** Gives the line, unless the webhook refuses the call. `on.hear` gets the length of each piece of the agent's audio. */
export async function dial(port, on) {
  const callSid = newSid("CA")
  const form = {
    CallSid: callSid,
    AccountSid: accountSid,
    From: "+15555550142",
    To: "+15555550199",
    Direction: "inbound",
    CallStatus: "ringing"
  }
  const response = await fetch(`http://127.0.0.1:${port}/phone`, {
    method: "POST",
    headers: signatureOf(`${publicUrl}/phone`, form),
    body: new URLSearchParams(form)
  })
  const body = (await response.text()).trim()
  const [stream, url] = /<Stream url="([^"]+)".*?<\/Connect>/s.exec(body) ?? []
  if (!response.ok || stream === undefined) return void on.end(`the webhook answered ${response.status} ${body}`)
  const parameters = [...stream.matchAll(/<Parameter name="([^"]*)" value="([^"]*)"/g)]
  const customParameters = Object.fromEntries(parameters.map(([, name, value]) => [name, value]))
  const ws = new WebSocket(`ws://127.0.0.1:${port}${new URL(url).pathname}`, { headers: signatureOf(url) })
  return openStream(ws, { callSid, customParameters }, on)
}
