// What the benchmarks share: the mock's process, rounds of runs, and tables.
import { execFileSync, fork } from "node:child_process"
import { once } from "node:events"
import { mkdtempSync, readFileSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join, resolve } from "node:path"
import { fileURLToPath } from "node:url"

export async function startVendor(options) {
  const vendor = fork(new URL("vendor.mjs", import.meta.url), [JSON.stringify(options)], { execArgv: [] })
  const [{ port }] = await once(vendor, "message")
  const ask = async (command, more) => (vendor.send({ command, ...more }), (await once(vendor, "message"))[0])
  return { url: `ws://127.0.0.1:${port}/v1`, ask }
}

export function tempFolder() {
  const folder = mkdtempSync(join(tmpdir(), "bench-"))
  process.on("exit", () => rmSync(folder, { recursive: true, force: true }))
  return folder
}

export const memory = () => (gc(), gc(), process.memoryUsage())

/** The flag that `duplex serve` sets for itself. */
export const serveFlag = "--heap-growing-percent=100"

/** One run of a subject, in a process of its own. `root` is another checkout of effect-duplex, and `node` a flag for Node. */
export function measure(subject, { node = [], root, ...flags }) {
  const script = fileURLToPath(new URL("run.mjs", import.meta.url))
  const given = Object.entries(flags).flatMap(([name, value]) => [`--${name}`, String(value)])
  const output = execFileSync(process.execPath, ["--expose-gc", node, script, subject, given].flat(), {
    encoding: "utf8",
    env: { ...process.env, BENCH_ROOT: root && resolve(root) }
  })
  return JSON.parse(output.trim().split("\n").at(-1))
}

export function nameOf([subject, { root, ...flags } = {}]) {
  const name = root ? `${subject} ${JSON.parse(readFileSync(join(root, "package.json"), "utf8")).version}` : subject
  return [name, ...Object.entries(flags).map((entry) => entry.join(" "))].join(", ")
}

/** Runs each of `runs` in turn, several times over, and gives each one's results. */
export function interleave(repeats, runs) {
  const results = runs.map(() => [])
  for (let round = 1; round <= repeats; round++) {
    console.error(`round ${round} of ${repeats}`)
    for (const [index, run] of runs.entries()) results[index].push(run())
  }
  return results
}

export const median = (numbers) => numbers.toSorted((a, b) => a - b)[(numbers.length - 1) >> 1]

export const spread = (numbers, digits = 2) =>
  `${median(numbers).toFixed(digits)} (${Math.min(...numbers).toFixed(digits)} to ${Math.max(...numbers).toFixed(digits)})`

export function printTable(head, rows) {
  for (const cells of [head, head.map(() => "---"), ...rows]) console.log(`| ${cells.join(" | ")} |`)
}

/** Those of a turn-based model, for logs that a benchmark makes up. */
export const capabilities = {
  continuousInputDuringOutput: true,
  modelManagedFloor: false,
  supportsToolCalls: true,
  supportsAsyncContext: true,
  supportsPlayoutAcknowledgements: true,
  inputCadence: "on-demand",
  outputLifecycle: "response"
}
