// npm run bench -- [SUBJECT...] [--calls 30] [--caller twilio|browser] [--vendor openai|gemini] [--postgres URL]
//   [--profile FOLDER] [--warmup 24] [--seconds 24]
// What a call costs a server. docs/performance.md has the method and the subjects.
import { printTable } from "../rig.mjs"
import { cleanUp } from "./cleanUp.mjs"
import { readOptions } from "./options.mjs"
import { runStep } from "./step.mjs"

const lateMs = 20

const figure = (value) => (Number.isFinite(value) ? Number(value.toPrecision(3)) : "")

function print({ results, rigCores }) {
  const sdk = results.find(({ name }) => name === "openai-agents")
  const columns = {
    subject: ({ name }) => name,
    calls: ({ calls }) => calls,
    "CPU ms a call-second": ({ cpuMs }) => figure(cpuMs),
    "share of the SDK's": ({ cpuMs }) => figure(cpuMs / sdk?.cpuMs),
    "p99 ms to the vendor": ({ toVendorMs }) => figure(toVendorMs),
    "to the caller": ({ toCallerMs }) => figure(toCallerMs),
    "resident KB a call": ({ residentKb }) => figure(residentKb),
    "stored MB an hour": ({ storedMb }) => figure(storedMb),
    "the vendor gets": ({ format }) => format,
    checks: ({ problems }) => (problems.length === 0 ? "pass" : "FAIL")
  }
  printTable(
    Object.keys(columns),
    results.map((result) => Object.values(columns).map((cell) => cell(result)))
  )
  console.log(`\nThe callers and the vendor took ${Math.round(100 * rigCores)}% of their core.\n`)
  for (const { name, problems } of results) for (const problem of problems) console.log(`${name}: ${problem}`)
}

const holds = ({ problems, toCallerMs, toVendorMs }) =>
  problems.length === 0 && Math.max(toCallerMs, toVendorMs) < lateMs

async function main() {
  const options = readOptions()
  let held = "none of these steps"
  for (const calls of options.steps) {
    const step = await runStep(options, calls).finally(cleanUp)
    print(step)
    if (step.results.some(({ problems }) => problems.length > 0)) process.exitCode = 1
    if (!step.results.every(holds)) break
    held = `${calls} calls`
  }
  if (options.steps.length > 1) console.log(`Held with p99 under ${lateMs} ms: ${held}.`)
}

await main().catch((error) => {
  console.error(error.message)
  process.exitCode = 1
})
process.exit()
