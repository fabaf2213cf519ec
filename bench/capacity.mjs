// node bench/capacity.mjs [--repeats 3] [--chart docs/latency.svg] [--release FOLDER] [--postgres URL]
// Raises the number of sessions until each subject's output is far too late, and says how many it held under a limit.
// With --postgres the calls are bridged and logged there. FOLDER is a built earlier release, which is then a subject too.
import { writeFileSync } from "node:fs"
import { parseArgs } from "node:util"
import { chart } from "./chart.mjs"
import { interleave, measure, median, nameOf, printTable, serveFlag, spread } from "./rig.mjs"

const { values } = parseArgs({
  options: {
    repeats: { type: "string", default: "3" },
    chart: { type: "string" },
    release: { type: "string" },
    postgres: { type: "string" }
  }
})

const ours = "effect-duplex"
const direct = {
  limitMs: 20,
  steps: [25, 50, 75, 100, 150, 200, 250, 300, 400, 600, 800],
  subjects: [["floor"], [ours], ["openai-agents"], ["livekit"]]
}
const bridged = {
  limitMs: 30,
  steps: [20, 40, 60, 80, 100, 150],
  flags: { path: "bridge", store: values.postgres },
  subjects: [[ours], [ours, { node: serveFlag }], [ours, { node: serveFlag, layout: "dense" }]]
}
const { flags, limitMs, steps, subjects } = values.postgres ? bridged : direct
if (values.release) subjects.push([ours, { root: values.release }])

const series = subjects.map((subject) => ({ name: nameOf(subject), subject, points: [] }))
const rows = []
const memory = []

for (const sessions of steps) {
  const left = series.filter(({ points }) => (points.at(-1)?.ms ?? 0) < 1.5 * limitMs)
  if (left.length === 0) break
  const results = interleave(
    Number(values.repeats),
    left.map(
      ({ subject: [name, own] }) =>
        () =>
          measure(name, { ...flags, ...own, sessions })
    )
  )
  const of = (each, field) => results[left.indexOf(each)].map((run) => run[field])
  const row = (field) => series.map((each) => (left.includes(each) ? spread(of(each, field), 0) : ""))
  for (const each of left) each.points.push({ sessions, ms: median(of(each, "latencyP99Ms")) })
  rows.push([sessions, ...row("latencyP99Ms")])
  if (sessions === 100) memory.push(["heap KB, at 100", ...row("heapKb")], ["resident KB, at 100", ...row("rssKb")])
  console.error(rows.at(-1).join(" | "))
}

const held = ({ points }) => {
  const over = points.findIndex(({ ms }) => ms >= limitMs)
  return (over < 0 ? points.at(-1) : points[over - 1])?.sessions ?? 0
}
printTable(
  ["sessions", ...series.map(({ name }) => name)],
  [...rows, [`held under ${limitMs} ms`, ...series.map(held)], ...memory]
)
if (values.chart) writeFileSync(values.chart, chart(series, limitMs))
