import { closeSync, openSync, writeSync } from "node:fs"
import { tone } from "../dist/testkit/src/index.js"
import { capabilities } from "./rig.mjs"

const data = Buffer.from(tone(20)).toString("base64")

/** The heaviest ordinary call: both sides send a frame every 20 ms, and there is a turn every 10 s. */
export function writeRecording(path, minutes, { ends = true } = {}) {
  const file = openSync(path, "w")
  let sequence = 0
  const put = (at, body) =>
    writeSync(
      file,
      `${JSON.stringify({ id: `bench:${++sequence}`, sessionId: "bench", sequence, recordedAtMs: at, sessionTimeMs: at, ...body })}\n`
    )
  const chunk = (streamId, n) => ({
    streamId,
    sequence: n,
    encoding: "pcm_s16le",
    sampleRate: 24_000,
    channels: 1,
    startSample: n * 480,
    byteLength: 960,
    audible: true,
    data
  })
  put(0, { type: "session.started", formatVersion: 1, provider: "bench", capabilities, tools: [] })
  for (let frame = 0; frame < minutes * 3000; frame++) {
    const [at, streamId] = [frame * 20, `item-${Math.floor(frame / 500)}`]
    if (frame % 500 === 0) put(at, { type: "transcript", role: "user", text: "A question of ordinary length?" })
    put(at, { type: "audio.input", chunk: chunk("microphone", frame) })
    put(at, { type: "audio.output", chunk: chunk(streamId, frame % 500) })
    if (frame % 10 === 0) put(at, { type: "transcript.delta", role: "assistant", delta: " word", streamId })
  }
  if (ends) put(minutes * 60_000, { type: "session.ended", reason: "done", by: "host" })
  closeSync(file)
}
