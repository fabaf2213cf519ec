// Reports on, and exports, a 6-minute and a 60-minute recording, each in a process of its own.
// Usage: npm run bench:recordings
import { spawnSync } from "node:child_process"
import { closeSync, mkdtempSync, openSync, rmSync, statSync, writeSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { tone } from "../dist/testkit/src/index.js"
import { capabilities } from "./rig.mjs"

const data = Buffer.from(tone(20)).toString("base64")

/** The heaviest ordinary call: both sides send a frame every 20 ms, and there is a turn every 10 s. */
function writeRecording(path, minutes) {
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
  put(minutes * 60_000, { type: "session.ended", reason: "done", by: "host" })
  closeSync(file)
}

const peak = "data:text/javascript,process.on('exit',()=>console.error('peak',process.resourceUsage().maxRSS))"

function measure(args) {
  const start = performance.now()
  const { status, stderr } = spawnSync(process.execPath, ["--import", peak, "dist/cli/src/main.js", ...args], {
    encoding: "utf8",
    maxBuffer: 1 << 28
  })
  if (status !== 0) throw new Error(stderr)
  return {
    seconds: Number(((performance.now() - start) / 1000).toFixed(1)),
    "peak MB": Math.round(/peak (\d+)/.exec(stderr)[1] / 1024)
  }
}

const directory = mkdtempSync(join(tmpdir(), "duplex-bench-"))
try {
  const rows = [6, 60].flatMap((minutes) => {
    const log = join(directory, "bench.jsonl")
    writeRecording(log, minutes)
    const size = { minutes, "log MB": Math.round(statSync(log).size / 1e6) }
    return [
      { command: "report", ...size, ...measure(["report", log]) },
      { command: "export --wav", ...size, ...measure(["export", log, "--wav", join(directory, "bench.wav")]) }
    ]
  })
  console.table(rows)
  process.exitCode = rows.some((row) => row["peak MB"] >= 300 || (row.command === "report" && row.seconds >= 10))
    ? 1
    : 0
} finally {
  rmSync(directory, { recursive: true })
}
