// node bench/compare.mjs [peers|quick|slow|live|bridge|twilio|asterisk|postgres]... [--sessions N] [--repeats 5] [--postgres URL]
//   [--release FOLDER], a built checkout of an earlier release, which is then a subject too.
// Runs a floor and the subjects in turn, several times over. A ratio is to the floor of the same round. It fails if
// effect-duplex loses a frame.
import { parseArgs } from "node:util"
import { interleave, measure, median, nameOf, printTable, spread } from "./rig.mjs"

const { positionals, values } = parseArgs({
  allowPositionals: true,
  options: {
    sessions: { type: "string" },
    repeats: { type: "string", default: "5" },
    postgres: { type: "string" },
    release: { type: "string" }
  }
})

const ours = "effect-duplex"
const pair = (flags) => ({ flags, subjects: [["floor"], [ours]] })
// CPU can be compared only at a load that saturates no subject.
const comparisons = {
  peers: { flags: { sessions: 40 }, subjects: [["floor"], ["floor-logged"], [ours], ["openai-agents"], ["livekit"]] },
  quick: pair({}),
  slow: { subjects: [["floor"], [ours], [ours, { store: "slow" }]] },
  live: pair({ path: "live" }),
  bridge: pair({ path: "bridge", sessions: 40 }),
  twilio: pair({ path: "twilio", sessions: 40 }),
  asterisk: pair({ path: "asterisk", sessions: 40 }),
  postgres: {
    flags: { store: values.postgres, sessions: 40 },
    subjects: [["floor-postgres"], [ours], [ours, { layout: "dense" }]]
  }
}

for (const name of positionals.length > 0 ? positionals : ["peers"]) {
  if (!Object.hasOwn(comparisons, name)) throw new Error(`Choose from ${Object.keys(comparisons).join(", ")}`)
  if (name === "postgres" && !values.postgres) throw new Error("Give --postgres, the URL of an empty database")
  const { flags } = comparisons[name]
  const subjects = [...comparisons[name].subjects, ...(values.release ? [[ours, { root: values.release }]] : [])]
  const sessions = values.sessions ?? flags?.sessions ?? 100
  const results = interleave(
    Number(values.repeats),
    subjects.map(
      ([subject, own]) =>
        () =>
          measure(subject, { ...flags, ...own, sessions })
    )
  )
  console.log(`\n${name}, ${sessions} sessions\n`)
  printTable(
    [
      "subject",
      "CPU ms per session-second",
      "× floor",
      "output p50, ms",
      "output p99, ms",
      "heap per session, KB",
      "resident, KB",
      "all delivered",
      "all logged"
    ],
    results.map((runs, index) => {
      const [subject] = subjects[index]
      const of = (field) => runs.map((run) => run[field])
      const all = (field) => (runs[0][field] === undefined ? "-" : of(field).every(Boolean) ? "yes" : "NO")
      if (subject === ours && [all("delivered"), all("logged")].includes("NO")) process.exitCode = 1
      return [
        nameOf(subjects[index]),
        spread(of("cpuMs")),
        spread(runs.map((run, round) => run.cpuMs / results[0][round].cpuMs)),
        median(of("latencyP50Ms")).toFixed(1),
        spread(of("latencyP99Ms"), 0),
        Math.round(median(of("heapKb"))),
        Math.round(median(of("rssKb"))),
        all("delivered"),
        all("logged")
      ]
    })
  )
  if (name === "peers" && values.release) {
    const [, logged, own] = results
    const added = (runs, round) => runs[round].cpuMs - logged[round].cpuMs
    const shares = own.map((_, round) => added(own, round) / added(results.at(-1), round))
    console.log(`\nThe CPU that we add to the floor with a log is ${spread(shares)} of what the release adds.`)
  }
}
