// node bench/evals.mjs, after a build
// `duplex eval` with many typed evals on the simulator: how long it takes, and how its memory grows with their number.
import { execFileSync } from "node:child_process"
import { writeFileSync } from "node:fs"
import { join } from "node:path"
import { fileURLToPath } from "node:url"
import { printTable, tempFolder } from "./rig.mjs"

const cli = fileURLToPath(new URL("../dist/cli/src/main.js", import.meta.url))
const say = (text) => ({ say: text, durationMs: 1000 })
const find = { call: "find_table", arguments: { people: 2, time: "19:00" } }
const scenario = { turns: [{ steps: [say("For when?")] }, { steps: [find] }, { steps: [say("There is a table.")] }] }

// The last run to be checked collects garbage, when no other call is live.
const evals = (count) => `
  import { Caller, Eval, Expect } from "effect-duplex/evals"
  let left = ${count}
  const measure = () => {
    if (--left > 0) return true
    gc()
    console.error("MB", process.memoryUsage().heapUsed / 2 ** 20, process.resourceUsage().maxRSS / 1024)
    return true
  }
  export default Array.from({ length: ${count} }, (_, number) =>
    Eval.make(String(number), {
      caller: Caller.turns(["A table for two", "At seven"]),
      expect: [Expect.called("find_table", { people: 2 }), Expect.heard("there is a table"), Expect.that("it is measured", measure)]
    }))`

const rows = [200, 800].map((count) => {
  const cwd = tempFolder()
  writeFileSync(join(cwd, "many.mjs"), evals(count))
  writeFileSync(join(cwd, "scenario.json"), JSON.stringify(scenario))
  const command = `"${process.execPath}" --expose-gc "${cli}" eval many.mjs --scenario scenario.json --concurrency 40 2>&1`
  const from = performance.now()
  const output = execFileSync("sh", ["-c", command], { cwd }).toString()
  const [, heap, rss] = /MB (\S+) (\S+)/.exec(output).map(Number)
  return [
    count,
    /(\d+) passed,/.exec(output)[1],
    ((performance.now() - from) / 1000).toFixed(1),
    heap.toFixed(1),
    rss.toFixed(0)
  ]
})
printTable(["evals", "passed", "seconds", "heap at the end, MB", "peak resident memory, MB"], rows)
