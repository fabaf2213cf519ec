// node --expose-gc bench/fault.mjs FAULT. One run of faults.mjs, in a process of its own for the sake of its memory.
import { setTimeout as sleep } from "node:timers/promises"
import { FRAME_BYTES, frameClock, noiseFrame } from "./clock.mjs"
import { memory, startVendor } from "./rig.mjs"
import { sessionsWith } from "./session.mjs"

const fault = process.argv[2]
// A fast microphone takes a vendor that has stopped reading to the limit on unsent bytes within the run.
const [speed, seconds] = fault === "stall" ? [50, 10] : [1, 5]

const { ask, url } = await startVendor()
let toolRuns = 0
const open = await sessionsWith(url, () => toolRuns++)
const heardBytes = [0, 0, 0, 0, 0]
const sessions = []
for (const index of heardBytes.keys()) sessions.push(await open((bytes) => (heardBytes[index] += bytes.length)))

await ask("start")
const mic = noiseFrame()
const stopMic = frameClock(1, () => {
  for (const session of sessions) for (let frame = 0; frame < speed; frame++) session.sendAudio(mic)
})
await sleep(1000)
await ask("fault", { fault })
const retainedMb = []
while (retainedMb.length < seconds) {
  await sleep(1000)
  const { external, heapUsed } = memory()
  retainedMb.push(Math.round((heapUsed + external) / 2 ** 20))
}

stopMic()
const { connections, sent } = await ask("stop")
await sleep(500) // What has not come by now counts as missing.
const othersWhole = heardBytes.every((bytes, index) => index === 0 || bytes === sent[index] * FRAME_BYTES)
console.log(JSON.stringify({ retainedMb, othersWhole, connections, toolRuns }))
process.exit()
