// node bench/start.mjs [FOLDER], where FOLDER is a built earlier release.
// How long `duplex --help` takes, and a call from its start to its first audio, from a mock that speaks at once.
import { execFileSync } from "node:child_process"
import { EventEmitter, once } from "node:events"
import { resolve } from "node:path"
import { fileURLToPath } from "node:url"
import { interleave, printTable, spread, startVendor, tempFolder } from "./rig.mjs"

const cwd = fileURLToPath(new URL("..", import.meta.url))
const programs = {
  "Node alone": ["-e", "0"],
  "importing `effect` and `effect/cli`": ["--input-type=module", "-e", 'import "effect"; import "effect/cli"'],
  "`duplex --help`": ["dist/cli/src/main.js", "--help"],
  ...(process.argv[2] && {
    "the release's `duplex --help`": [resolve(process.argv[2], "dist/cli/src/main.js"), "--help"]
  })
}
const times = interleave(
  15,
  Object.values(programs).map((args) => () => {
    const from = performance.now()
    execFileSync(process.execPath, args, { cwd })
    return performance.now() - from
  })
)

const { url } = await startVendor({ slots: 1, greet: true })
const subjects = ["floor", "effect-duplex"]
const firstAudio = subjects.map(() => [])
const logDir = tempFolder()
for (let round = 0; round < 50; round++) {
  for (const [index, subject] of subjects.entries()) {
    const { open, prepare } = await import(`./subjects/${subject}.mjs`)
    await prepare?.({ url, logDir })
    const from = performance.now()
    const audio = new EventEmitter()
    const [, session] = await Promise.all([
      once(audio, "first"),
      open({ url, logDir, onAudio: () => audio.emit("first") })
    ])
    firstAudio[index].push(performance.now() - from)
    await session.close()
  }
}

printTable(
  ["what", "ms"],
  [
    ...Object.keys(programs).map((name, index) => [name, spread(times[index], 0)]),
    ...subjects.map((name, index) => [`first audio, ${name}`, spread(firstAudio[index], 1)])
  ]
)
process.exit()
