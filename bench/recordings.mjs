// node bench/recordings.mjs [--call phone|browser] [--hours 1] [--repeats 3] [--keep FOLDER] [--release FOLDER]
// Reports on, exports and resumes a long call, each in a process of its own. --release is a built earlier release, which
// reads a log of its own. With --repeats 0 and --keep, the calls are only written.
import { spawnSync } from "node:child_process"
import { appendFileSync, closeSync, openSync, readSync, statSync, truncateSync } from "node:fs"
import { join, resolve } from "node:path"
import { parseArgs } from "node:util"
import { callFlags, longCall, titleOf } from "./longCall.mjs"
import { interleave, median, printTable, spread, tempFolder } from "./rig.mjs"

const { values } = parseArgs({ options: callFlags })
const subjects = [".", ...(values.release ? [values.release] : [])].map((root) => ({
  root: resolve(root),
  long: longCall(root, values),
  short: longCall(root, { ...values, hours: "0.003" })
}))
if (values.repeats === "0") process.exit()

const usage =
  "data:text/javascript,process.on('exit',()=>console.error('used',JSON.stringify(process.resourceUsage())))"
const wav = join(tempFolder(), "bench.wav")

function node(root, ...args) {
  const start = performance.now()
  const { status, stderr, stdout } = spawnSync(process.execPath, ["--import", usage, ...args], {
    encoding: "utf8",
    env: { ...process.env, BENCH_ROOT: root },
    maxBuffer: 1 << 28
  })
  if (status !== 0) throw new Error(stderr)
  const { maxRSS, systemCPUTime, userCPUTime } = JSON.parse(/used (.*)/.exec(stderr)[1])
  return {
    seconds: (performance.now() - start) / 1000,
    cpu: (systemCPUTime + userCPUTime) / 1e6,
    peakMb: maxRSS / 1024,
    stdout
  }
}

/** Start-up is what the same task takes for a call of one turn. */
const pastStartUp =
  (run) =>
  ({ long, root, short }) => {
    const [startUp, whole] = [run(root, short), run(root, long)]
    return { ...whole, seconds: whole.seconds - startUp.seconds, cpu: whole.cpu - startUp.cpu }
  }

const command =
  (...args) =>
  (root, store) =>
    node(root, join(root, "dist/cli/src/main.js"), ...args, "--store", store)

/** The log's ending is cut off, as by a crash, and put back afterwards. */
function resume(root, store) {
  const path = join(store, "bench.jsonl")
  const [tail, file] = [Buffer.alloc(2048), openSync(path)]
  const from = statSync(path).size - tail.length
  readSync(file, tail, { position: from })
  closeSync(file)
  const cut = tail.lastIndexOf("\n", -2) + 1
  truncateSync(path, from + cut)
  try {
    const run = node(root, "bench/resume.mjs", store)
    return { ...run, ...JSON.parse(run.stdout) }
  } finally {
    truncateSync(path, from + cut)
    appendFileSync(path, tail.subarray(cut))
  }
}

const tasks = {
  "duplex report": pastStartUp(command("report", "bench")),
  "duplex export --wav": pastStartUp(command("export", "bench", "--wav", wav)),
  resume: pastStartUp(resume)
}

const rows = Object.entries(tasks).map(([name, task]) => {
  const [own, release] = interleave(
    Number(values.repeats),
    subjects.map((subject) => () => task(subject))
  )
  const of = (runs, field) => (runs ? spread(runs.map((run) => run[field])) : "-")
  const peakMb = Math.round(median(own.map((run) => run.peakMb)))
  if (peakMb >= 300) process.exitCode = 1
  return [name, of(own, "seconds"), of(own, "cpu"), peakMb, of(release, "seconds"), of(release, "cpu")]
})
const title = titleOf(values)
printTable([title, "seconds past start-up", "CPU seconds", "peak MB", "the release's seconds", "its CPU seconds"], rows)
