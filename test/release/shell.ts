import { exec, spawn } from "node:child_process"
import { Effect } from "effect"

// npm's settings for this project's scripts must not follow into another project.
const env = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !/^(npm_|VITEST|NODE_ENV|DUPLEX_)|_API_KEY$/.test(name))
)

export const sh = (cwd, command) =>
  Effect.callback((resume) => {
    exec(command, { cwd, env }, (error, stdout, stderr) =>
      resume(error ? Effect.die(new Error(`${command}\n${stdout}${stderr}`)) : Effect.succeed(stdout))
    )
  })

/** A command that runs for the scope, with all that it starts. It is ready once it has printed a URL on loopback. */
export const server = Effect.fnUntraced(function* (cwd, command, more = {}) {
  const child = spawn(`exec ${command}`, { cwd, env: { ...env, ...more, NO_COLOR: "1" }, shell: true, detached: true })
  const exit = new Promise((resolve) => child.on("close", resolve))
  let [output, isOver] = ["", false]
  void exit.then(() => (isOver = true))
  yield* Effect.addFinalizer(() => Effect.promise(() => (isOver || process.kill(-Number(child.pid), "SIGKILL"), exit)))
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (data) => (output += data))
  for (;;) {
    const rest = /(?:^|Local: +)http:\/\/(?:127\.0\.0\.1|0\.0\.0\.0):(\d+\/(\w+\/)?)$/m.exec(output)?.[1]
    if (rest) return { child, url: `http://127.0.0.1:${rest}`, output: () => output, exit: Effect.promise(() => exit) }
    if (isOver) return yield* Effect.die(new Error(`${command}\n${output}`))
    yield* Effect.sleep(50)
  }
})
