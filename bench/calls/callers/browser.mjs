// A page with `VoiceClient` on a socket: a resumable call, PCM both ways, playout reports, and a ping each second.
import WebSocket from "ws"
import { frameMs } from "../script.mjs"
import { formats } from "../speech.mjs"

export const format = formats.pcm24

const reportEveryMs = 250
const pingEveryMs = 1000
let dialled = 0

export const prepare = () => ({ flags: [], env: {} })

/** Reports as the real player does: when a stream starts, as it plays, and when it runs out. It renders nothing. */
function makePlayer(send) {
  const streams = []
  return {
    add({ sampleRate, startSample, streamId }, samples) {
      if (streams.at(-1)?.streamId !== streamId) streams.push({ streamId, sampleRate, at: startSample, reportInMs: 0 })
      streams.at(-1).end = startSample + samples
    },
    playFrame() {
      const [stream] = streams
      if (stream === undefined) return
      const report = (playing) =>
        send({ type: "playout", streamId: stream.streamId, playedThroughSample: stream.at, playing })
      if (stream.reportInMs <= 0) {
        report(true)
        stream.reportInMs += reportEveryMs
      }
      stream.reportInMs -= frameMs
      stream.at = Math.min(stream.end, stream.at + (stream.sampleRate * frameMs) / 1000)
      if (stream.at < stream.end) return
      report(false)
      streams.shift()
    }
  }
}

/** Gives the line. `on.hear` gets the length of each piece of the agent's audio. */
export async function dial(port, { end, hear }) {
  // A server limits the calls from one address, so each caller sends from a loopback address of its own.
  const localAddress = `127.1.${Math.floor(dialled / 250)}.${1 + (dialled++ % 250)}`
  const ws = new WebSocket(`ws://127.0.0.1:${port}/voice`, { localAddress })
  const send = (frame) => ws.send(JSON.stringify(frame))
  const player = makePlayer(send)
  let sessionId
  let saidMs = 0

  ws.on("error", ({ message }) => end(message))
  ws.on("close", (code) => end(`the socket closed with ${code}`))
  ws.on("open", () => {
    send({ type: "ping" })
    send({ type: "start", resumable: true })
  })
  ws.on("message", (data, isBinary) => {
    if (isBinary) {
      const samplesAt = 4 + data.readUInt32LE(0)
      const header = JSON.parse(data.subarray(4, samplesAt))
      const samples = (data.length - samplesAt) / 2 / header.channels
      player.add(header, samples)
      return hear((1000 * samples) / header.sampleRate)
    }
    const frame = JSON.parse(data)
    if (frame.type === "started") sessionId = frame.sessionId
    else if (frame.type === "closed") end(frame.reason)
    else if (frame.type === "error") end(frame.message)
  })

  return {
    sessionId: () => sessionId,
    say({ bytes }) {
      ws.send(bytes)
      player.playFrame()
      if ((saidMs += frameMs) % pingEveryMs === 0) send({ type: "ping" })
    },
    hangUp: () => (ws.readyState === WebSocket.OPEN ? send({ type: "stop" }) : ws.close())
  }
}
