// What the benchmarks share: the mock's process, rounds of runs, and tables.
import { fork } from "node:child_process"
import { once } from "node:events"
import { mkdtempSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"

export async function startVendor(options = {}) {
  const vendor = fork(new URL("vendor.mjs", import.meta.url), [JSON.stringify(options)], { execArgv: [] })
  const [{ port }] = await once(vendor, "message")
  const ask = async (command, more) => (vendor.send({ command, ...more }), (await once(vendor, "message"))[0])
  return { url: `ws://127.0.0.1:${port}/v1`, ask }
}

const folders = []
process.on("exit", () => folders.forEach((folder) => rmSync(folder, { recursive: true, force: true })))

export function tempFolder() {
  folders.push(mkdtempSync(join(tmpdir(), "bench-")))
  return folders.at(-1)
}

export const memory = () => (gc(), gc(), process.memoryUsage())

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
