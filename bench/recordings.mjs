// node bench/recordings.mjs [--release FOLDER] [--repeats 3]
// Reports on, exports and resumes an hour's call, each in a process of its own. FOLDER is a built earlier release.
import { spawnSync } from "node:child_process"
import { join, resolve } from "node:path"
import { parseArgs } from "node:util"
import { writeRecording } from "./longCall.mjs"
import { interleave, median, printTable, spread, tempFolder } from "./rig.mjs"

const { values } = parseArgs({ options: { release: { type: "string" }, repeats: { type: "string", default: "3" } } })
const roots = [".", ...(values.release ? [values.release] : [])].map((root) => resolve(root))
const peak = "data:text/javascript,process.on('exit',()=>console.error('peak',process.resourceUsage().maxRSS))"
const folder = tempFolder()
const log = join(folder, "bench.jsonl")

function node(root, ...args) {
  const start = performance.now()
  const { status, stderr, stdout } = spawnSync(process.execPath, ["--import", peak, ...args], {
    encoding: "utf8",
    env: { ...process.env, BENCH_ROOT: root },
    maxBuffer: 1 << 28
  })
  if (status !== 0) throw new Error(stderr)
  return { seconds: (performance.now() - start) / 1000, peakMb: /peak (\d+)/.exec(stderr)[1] / 1024, stdout }
}

const duplex = (root, ...args) => node(root, join(root, "dist/cli/src/main.js"), ...args)

const tasks = {
  "duplex report": (root) => duplex(root, "report", log),
  "duplex export --wav": (root) => duplex(root, "export", log, "--wav", join(folder, "bench.wav")),
  resume(root) {
    writeRecording(log, 60, { ends: false })
    const run = node(root, "bench/resume.mjs", folder)
    return { ...run, seconds: Number(run.stdout) }
  }
}

writeRecording(log, 60)
const rows = Object.entries(tasks).map(([name, task]) => {
  const [own, release] = interleave(
    Number(values.repeats),
    roots.map((root) => () => task(root))
  )
  const seconds = (runs) => spread(runs.map((run) => run.seconds))
  const shares = release && spread(own.map((run, round) => run.seconds / release[round].seconds))
  const peakMb = Math.round(median(own.map((run) => run.peakMb)))
  if (peakMb >= 300) process.exitCode = 1
  return [name, seconds(own), peakMb, release ? seconds(release) : "-", shares ?? "-"]
})
printTable(["an hour's call", "seconds", "peak MB", "the release's seconds", "share of those"], rows)
