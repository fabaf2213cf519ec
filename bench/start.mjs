// node bench/start.mjs [FOLDER], where FOLDER is a built earlier release.
// How long `duplex --help` takes, and a call from its start to its first audio, from a mock that speaks at once.
import { execFileSync } from "node:child_process"
import { EventEmitter, once } from "node:events"
import { resolve } from "node:path"
import { fileURLToPath } from "node:url"
import { interleave, printTable, spread, startVendor } from "./rig.mjs"
import { sessionsWith } from "./session.mjs"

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

const { url } = await startVendor({ greet: true })
const open = await sessionsWith(url)
const firstAudio = []
while (firstAudio.length < 50) {
  const from = performance.now()
  const audio = new EventEmitter()
  const [, session] = await Promise.all([once(audio, "first"), open(() => audio.emit("first"))])
  firstAudio.push(performance.now() - from)
  await session.close()
}

printTable(
  ["what", "ms"],
  [
    ...Object.keys(programs).map((name, index) => [name, spread(times[index], 0)]),
    ["a new session's first audio", spread(firstAudio, 1)]
  ]
)
process.exit()
