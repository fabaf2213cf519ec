// A subject's process. A checkout is known only by its command line, and runs with default settings unless it is `+private`.
import { execFileSync, spawn } from "node:child_process"
import { randomBytes } from "node:crypto"
import { once } from "node:events"
import { copyFileSync, mkdirSync, symlinkSync } from "node:fs"
import { createRequire } from "node:module"
import { basename, dirname, join } from "node:path"
import { tempFolder } from "../rig.mjs"
import { afterStep } from "./cleanUp.mjs"
import { stores } from "./stores.mjs"

const startWithinMs = 60_000

const scriptOf = (name) => join(import.meta.dirname, "subjects", name)

/** Makes `folder` a project that has the checkout installed, so that the agent imports the server's own modules. */
function installAgent(folder, { checkout, duplex, isPrivate }) {
  const modules = join(folder, "node_modules")
  mkdirSync(modules)
  symlinkSync(checkout, join(modules, "effect-duplex"))
  symlinkSync(dirname(createRequire(duplex).resolve("effect/package.json")), join(modules, "effect"))
  copyFileSync(scriptOf("agent.mjs"), join(folder, isPrivate ? "usualAgent.mjs" : "agent.mjs"))
  if (isPrivate) copyFileSync(scriptOf("privateAgent.mjs"), join(folder, "agent.mjs"))
}

/** Starts a subject on the second core. `ends` has the vendor's URL, and the flags and variables that both ends need. */
export async function startSubject(subject, ends, { postgres, profile }) {
  const { duplex, name, peer } = subject
  const store = await stores[subject.store]?.(postgres)
  const cwd = tempFolder()
  // The user's own keys and settings stay out.
  const env = { PATH: process.env.PATH, NODE_OPTIONS: process.env.NODE_OPTIONS, ...ends.env }
  if (subject.isPrivate) env.DUPLEX_ENCRYPTION_KEY = randomBytes(32).toString("base64")
  const storeFlags = store === undefined ? [] : ["--store", store.place]
  if (duplex) installAgent(cwd, subject)
  const program = duplex
    ? [duplex, "serve", "--port", "0", "--agent", "agent.mjs", ...ends.flags]
    : [scriptOf(peer.script), ...peer.flags]
  const label = duplex ? `${basename(subject.checkout)}+${subject.store}${subject.isPrivate ?? ""}` : name
  const profiling = profile ? ["--cpu-prof", "--cpu-prof-dir", join(profile, label)] : []
  const command = [process.execPath, ...profiling, ...program, "--url", ends.url, ...storeFlags]
  const child = spawn("taskset", ["--cpu-list", "1", ...command], { cwd, env })
  const exited = once(child, "exit")
  afterStep(() => (child.kill("SIGKILL"), exited))

  let output = ""
  const port = await new Promise((resolve, reject) => {
    const fail = () => reject(new Error(`${name} did not start:\n${output}`))
    exited.then(fail, reject)
    setTimeout(fail, startWithinMs).unref()
    for (const stream of [child.stdout, child.stderr]) {
      stream.on("data", (data) => (output = (output + data).slice(-4000)))
    }
    child.stdout.on("data", () => {
      const address = /^http:\/\/127\.0\.0\.1:(\d+)/m.exec(output)
      if (address) resolve(Number(address[1]))
    })
  })

  const assertAlive = () => {
    const end = child.exitCode ?? child.signalCode
    if (end !== null) throw new Error(`${name} stopped during the run (${end}):\n${output}`)
  }

  const reportsOn = (ids) => {
    const args = [duplex, "report", ...ids, "--json", ...storeFlags]
    const printed = JSON.parse(execFileSync(process.execPath, args, { cwd, env, maxBuffer: Infinity }))
    return ids.length === 1 ? [printed] : printed.reports
  }

  return {
    name,
    port,
    store,
    pid: child.pid,
    assertAlive,
    reportsOn: duplex && reportsOn,
    stop: () => (assertAlive(), child.kill("SIGTERM"), exited)
  }
}
