// One run at one number of calls. The subjects share a core at the same moment, so a change in the machine's speed
// touches all of them alike. The far ends, in this process, have another core.
import { execFileSync } from "node:child_process"
import { createHistogram } from "node:perf_hooks"
import { setTimeout as sleep } from "node:timers/promises"
import { frameClock } from "../clock.mjs"
import { Call } from "./call.mjs"
import { cutOffs, deliveryProblems, logProblems, refusals } from "./checks.mjs"
import { afterStep } from "./cleanUp.mjs"
import { cpuMs, residentKb } from "./processes.mjs"
import { frameMs, turnMs } from "./script.mjs"
import { loadSpeech } from "./speech.mjs"
import { startSubject } from "./subject.mjs"
import { serveVendor } from "./vendors/server.mjs"

const p99Ms = (histogram) => (histogram.count === 0 ? NaN : histogram.percentile(99) / 1000)

async function measure(runs, seconds) {
  const storedBytes = () => Promise.all(runs.map(async ({ subject }) => subject.store?.bytes()))
  const cpuOf = ({ subject }) => (subject.assertAlive(), cpuMs(subject.pid))
  const bytesBefore = await storedBytes()
  for (const { lateness } of runs) Object.values(lateness).forEach((histogram) => histogram.reset())
  const [from, ownBefore, cpuBefore] = [performance.now(), process.cpuUsage(), runs.map(cpuOf)]
  await sleep(1000 * seconds)
  const [elapsed, own, cpuAfter] = [(performance.now() - from) / 1000, process.cpuUsage(ownBefore), runs.map(cpuOf)]
  const results = runs.map(({ calls, idleKb, lateness, subject }, index) => ({
    name: subject.name,
    calls: calls.length,
    format: calls[0]?.vendor.input.name,
    cpuMs: (cpuAfter[index] - cpuBefore[index]) / elapsed / calls.length,
    toVendorMs: p99Ms(lateness.toVendor),
    toCallerMs: p99Ms(lateness.toCaller),
    residentKb: (residentKb(subject.pid) - idleKb) / calls.length
  }))
  for (const [index, bytes] of (await storedBytes()).entries()) {
    results[index].storedMb = ((bytes - bytesBefore[index]) / 1e6 / results[index].calls) * (3600 / elapsed)
  }
  return { results, rigCores: (own.user + own.system) / 1e6 / elapsed }
}

async function endCalls({ calls, dialled, subject }) {
  const problems = [...refusals(dialled), ...cutOffs(calls)]
  for (const { line } of dialled) line?.hangUp()
  await sleep(1000)
  problems.push(...deliveryProblems(calls))
  await subject.stop()
  if (!subject.reportsOn || calls.length === 0) return problems
  return [...problems, ...logProblems(calls, subject.reportsOn(calls.map(({ line }) => line.sessionId())))]
}

export async function runStep(options, callCount) {
  const { caller, seconds, Vendor, warmup } = options
  const { answers, frames } = loadSpeech(caller.format)
  execFileSync("taskset", ["--all-tasks", "--cpu-list", "--pid", "0", String(process.pid)])
  const [vendors, carrier] = [await serveVendor(Vendor, answers), await caller.prepare()]
  const ends = {
    url: vendors.url,
    flags: [...vendors.flags, ...carrier.flags],
    env: { ...vendors.env, ...carrier.env }
  }

  const runs = []
  for (const each of options.subjects) {
    const subject = await startSubject(each, ends, options)
    const lateness = { toVendor: createHistogram(), toCaller: createHistogram() }
    runs.push({ subject, lateness, idleKb: residentKb(subject.pid), dialled: [], calls: [] })
  }

  // Each millisecond of a frame has its share of the calls.
  const phases = Array.from({ length: frameMs }, () => [])
  for (let index = 0; index < callCount; index++) {
    for (const { calls, dialled, lateness, subject } of runs) {
      const call = new Call(index, lateness)
      await call.connect(caller, subject.port, vendors)
      subject.assertAlive()
      dialled.push(call)
      if (call.vendor === undefined) continue
      calls.push(call)
      phases[index % frameMs].push(call)
    }
  }
  const stopClock = frameClock(frameMs, (phase) => phases[phase].forEach((call) => call.tick(frames)))
  afterStep(stopClock)

  await sleep(1000 * warmup)
  const measured = await measure(runs, seconds)

  for (const call of phases.flat()) call.windDown()
  await sleep(turnMs)
  stopClock()
  await sleep(1000)
  for (const [index, problems] of (await Promise.all(runs.map(endCalls))).entries()) {
    measured.results[index].problems = problems
  }
  return measured
}
