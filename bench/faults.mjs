// node bench/faults.mjs, after a build
// Hits the first of five sessions with each of the mock's faults. It fails if another session loses a frame, a tool
// runs twice, or memory passes what the limit on unsent bytes allows.
import { execFileSync } from "node:child_process"
import { join } from "node:path"
import { printTable } from "./rig.mjs"

const faults = [
  "none",
  "drop",
  "outage",
  "bad-json",
  "odd-audio",
  "bad-base64",
  "stall",
  "dup-tool",
  "dup-tool-changed"
]
/** Unsent frames take up to three times their 16 MiB. */
const boundMb = 48

const script = join(import.meta.dirname, "fault.mjs")
const runs = faults.map((fault) => {
  const output = execFileSync(process.execPath, ["--expose-gc", script, fault], { encoding: "utf8" })
  return JSON.parse(output.trim().split("\n").at(-1))
})
const growth = ({ retainedMb }) => Math.max(...retainedMb) - runs[0].retainedMb[0]
printTable(
  ["fault", "other sessions whole", "most memory added, MB", "connections", "tool runs"],
  runs.map((run, index) => [faults[index], run.othersWhole ? "yes" : "NO", growth(run), run.connections, run.toolRuns])
)
if (runs.some((run) => !run.othersWhole || growth(run) > boundMb || run.toolRuns > 1)) process.exitCode = 1
