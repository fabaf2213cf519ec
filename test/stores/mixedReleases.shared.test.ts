import { execFile } from "node:child_process"
import { symlinkSync } from "node:fs"
import { delimiter, join } from "node:path"
import { promisify } from "node:util"
import { expect, layer } from "@effect/vitest"
import { Context, Effect, Layer } from "effect"
import { background, cli, folderWith, node, root, tempDirectory } from "../support/files.ts"
import { postgres } from "../support/postgres.ts"
import { dial, http } from "../support/server.ts"

const firstRelease = "77ad560"

/** Builds that release from git history, against today's dependencies, and gives its command. */
const buildFirstRelease = Effect.gen(function* () {
  const cwd = yield* tempDirectory
  const env = { ...process.env, PATH: join(root, "node_modules/.bin") + delimiter + process.env.PATH }
  const run = (program, ...args) => Effect.promise(() => promisify(execFile)(program, args, { cwd, env }))
  yield* run("git", "-C", root, "archive", "--output", join(cwd, "source.tar"), firstRelease)
  yield* run("tar", "-xf", "source.tar")
  symlinkSync(join(root, "node_modules"), join(cwd, "node_modules"))
  yield* run(process.execPath, "scripts/build.mjs")
  return join(cwd, "dist/cli/src/main.js")
})

const Rig = Context.Service("Rig")
const rig = Effect.gen(function* () {
  const turns = Array(4).fill({ on: "caller", steps: [{ say: "Noted.", durationMs: 100 }] })
  const cwd = yield* folderWith({ "s.json": { latencyMs: 0, turns } })
  const simulator = yield* background([cli, "simulate", "--port", "0", "--scenario", "s.json"], { cwd })
  const [server, old] = yield* Effect.all([postgres, buildFirstRelease], { concurrency: 2 })
  const [vendor] = yield* simulator.until(/ws:\S+/)
  return { server, vendor, cwd, commands: { old, new: cli } }
})

layer(Layer.effect(Rig, rig), { excludeTestServices: true, timeout: "3 minutes" })("two releases", (it) => {
  for (const order of [
    ["old", "new"],
    ["new", "old"]
  ]) {
    it.effect(
      `serve calls on one database, and read, list and delete each other's, when the ${order[0]} one starts first`,
      () =>
        Effect.gen(function* () {
          const { commands, cwd, server, vendor } = yield* Rig
          const url = yield* server.database
          const nodes = yield* Effect.forEach(
            order,
            Effect.fnUntraced(function* (name) {
              const flags = ["--cluster", "--port", "0", "--store", url, "--url", vendor]
              const [address] = yield* (yield* background([commands[name], "serve", ...flags], { cwd })).until(
                /http:\/\/\S+\//
              )
              const caller = yield* dial(`${address}voice`)
              caller.send({ type: "start" })
              const { sessionId } = yield* caller.until("started")
              const duplex = (...args) => node([commands[name], ...args, "--store", url], { cwd })
              return { name, address, caller, sessionId, duplex }
            })
          )
          const bothWays = (step) =>
            Effect.all([Effect.gen(() => step(nodes[0], nodes[1])), Effect.gen(() => step(nodes[1], nodes[0]))], {
              concurrency: 2
            })

          yield* bothWays(function* (own) {
            own.caller.send(new Uint8Array(4800))
            own.caller.send({ type: "text", text: `Hello from the ${own.name} release` })
            yield* own.caller.until("transcript")
          })
          yield* bothWays(function* (own, other) {
            expect((yield* http(`${own.address}api/live`)).text).toContain(other.sessionId)
          })
          yield* bothWays(function* (own, other) {
            const close = { method: "POST", body: '{"type":"close"}' }
            expect((yield* http(`${own.address}api/calls/${other.sessionId}`, close)).status).toBe(204)
            yield* other.caller.until("closed")
            expect((yield* own.duplex("export", other.sessionId)).stdout).toContain(
              `Hello from the ${other.name} release`
            )
            expect((yield* own.duplex("sessions")).stdout).toContain(other.sessionId)
          })
          yield* bothWays(function* (own, other) {
            expect(yield* own.duplex("delete", other.sessionId)).toMatchObject({ code: 0 })
          })
          const count = (table) => `SELECT count(*) FROM ${table}`
          expect(yield* server.psql(url, count("duplex_sessions"), count("duplex_events"))).toBe("0\n0")
        }),
      120_000
    )
  }
})
