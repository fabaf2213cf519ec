// Bare ws, JSON and base64: the least that carries the same frames over the same hops.
import { once } from "node:events"
import g711 from "alawmulaw"
import WebSocket, { WebSocketServer } from "ws"

export const [AUDIO_IN, AUDIO_OUT, EVENT] = [0, 1, 2]

const base64 = (bytes) => Buffer.from(bytes.buffer, bytes.byteOffset, bytes.byteLength).toString("base64")

/** `log(kind, bytes)` lets the logged variants tap every event. */
export async function open({ url, path, onAudio, onOther, log }) {
  const [configure, input, output] =
    path === "live"
      ? ["session.start", "session.input_audio.append", "session.output_audio.delta"]
      : ["session.update", "input_audio_buffer.append", "response.output_audio.delta"]
  const ws = new WebSocket(url, { perMessageDeflate: false })
  ws.on("message", (data) => {
    // oxlint-disable-next-line typescript/no-base-to-string -- it is a Buffer
    const event = JSON.parse(data.toString())
    if (event.type !== output) return (onOther?.(event), log?.(EVENT, data))
    const bytes = Buffer.from(event.delta, "base64")
    log?.(AUDIO_OUT, bytes)
    onAudio(bytes, event.item_id)
  })
  await once(ws, "open")
  ws.send(JSON.stringify({ type: configure, session: { type: "realtime" } }))
  const held = []
  return {
    sendAudio(bytes) {
      log?.(AUDIO_IN, bytes)
      // Live takes 100 ms at a time.
      if (path === "live" && held.push(Buffer.from(bytes)) < 5) return
      ws.send(JSON.stringify({ type: input, audio: base64(path === "live" ? Buffer.concat(held.splice(0)) : bytes) }))
    },
    flush: () => held.length > 0 && ws.send(JSON.stringify({ type: input, audio: base64(Buffer.concat(held)) })),
    close: () => (ws.close(), once(ws, "close"))
  }
}

async function browser(client, url) {
  let startSample = 0
  const vendor = await open({
    url,
    onOther: (event) => client.send(JSON.stringify({ type: "event", event })),
    onAudio(pcm, streamId) {
      const header = Buffer.from(`    ${JSON.stringify({ streamId, startSample, sampleRate: 24_000, channels: 1 })}`)
      header.writeUInt32LE(header.length - 4)
      startSample += pcm.length / 2
      client.send(Buffer.concat([header, pcm]))
    }
  })
  client.on("message", (data, binary) => (binary ? vendor.sendAudio(data) : JSON.parse(data)))
}

async function phone(client, url, resampler) {
  const [up, down] = [resampler.open(8000, 24_000), resampler.open(24_000, 8000)]
  const send = (event, body) => client.send(JSON.stringify({ event, streamSid: "MZ1", [event]: body }))
  let frames = 0
  const vendor = await open({
    url,
    onAudio(pcm) {
      send("media", { payload: base64(g711.mulaw.encode(new Int16Array(down.push(pcm).buffer))) })
      if (++frames % 5 === 0) send("mark", { name: `${frames}` })
    }
  })
  client.on("message", (data) => {
    const { media } = JSON.parse(data)
    if (media) vendor.sendAudio(up.push(new Uint8Array(g711.mulaw.decode(Buffer.from(media.payload, "base64")).buffer)))
  })
}

async function pbx(client, url, resampler) {
  const [up, down] = [resampler.open(8000, 24_000), resampler.open(24_000, 8000)]
  let frames = 0
  const vendor = await open({
    url,
    onAudio(pcm) {
      client.send(g711.mulaw.encode(new Int16Array(down.push(pcm).buffer)))
      if (++frames % 5 === 0) client.send(JSON.stringify({ command: "MARK_MEDIA", correlation_id: `${frames}` }))
    }
  })
  client.on("message", (data, binary) =>
    binary ? vendor.sendAudio(up.push(new Uint8Array(g711.mulaw.decode(data).buffer))) : JSON.parse(data)
  )
}

export async function serve({ url, path }) {
  // The same Speex module as ours.
  const { Effect } = await import("effect")
  const { Resampler } = await import("../../dist/audio/src/index.js")
  const resampler = await Effect.runPromise(Effect.provide(Effect.service(Resampler), Resampler.layer))
  const server = new WebSocketServer({ host: "127.0.0.1", port: 0 })
  server.on("connection", (client) => void ({ twilio: phone, asterisk: pbx }[path] ?? browser)(client, url, resampler))
  await once(server, "listening")
  return { url: `ws://127.0.0.1:${server.address().port}`, close() {} }
}
