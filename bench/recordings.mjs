// Reports on, and exports, a 6-minute and a 60-minute recording, each in a process of its own.
// Usage: npm run bench:recordings
import { spawnSync } from "node:child_process"
import { mkdtempSync, rmSync, statSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { writeRecording } from "./longCall.mjs"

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
