// The project that `duplex init` makes: its guides, and the steps of its container without a container.
import { readFileSync } from "node:fs"
import { join } from "node:path"
import { expect, layer } from "@effect/vitest"
import { Context, Effect, Layer } from "effect"
import { cli, root, tempDirectory } from "../support/files.ts"
import { postgres } from "../support/postgres.ts"
import { dial, eventually } from "../support/server.ts"
import { guides } from "./docs.ts"
import { copyOf, follow } from "./guides.ts"
import { server, sh } from "./shell.ts"

const Project = Context.Service("Project")
const timeout = 600_000

const made = Effect.tap(tempDirectory, (cwd) => sh(cwd, `node "${cli}" init . && npm install --no-audit`))

const quoted = (json) =>
  JSON.parse(json)
    .map((word) => `"${word}"`)
    .join(" ")

layer(Layer.effect(Project, made), { excludeTestServices: true, timeout })("a new project", (it) => {
  it.effect(
    "can follow every guide",
    () => Project.use((project) => Effect.forEach(guides, (page) => follow(project, page), { concurrency: 4 })),
    timeout
  )

  it.effect.each([
    ["0.1.0", "77ad560", 4],
    ["0.2.0", "53dbe71", 5]
  ])(
    "compiles the examples of %s after the changelog's steps, and passes their tests",
    ([, commit, files]) =>
      Effect.gen(function* () {
        const cwd = yield* copyOf(yield* Project)
        const steps = `sed -i -E 's/maxDuration: ("[^"]*")/limits: { maxDuration: \\1 }/' examples/*/index.ts`
        yield* sh(
          cwd,
          `git -C "${root}" archive ${commit} examples | tar -x --exclude examples/react && ${steps} && npm run typecheck`
        )
        expect(yield* sh(cwd, "npx --no vitest run examples")).toMatch(
          new RegExp(`Test Files\\D+${files} passed \\(${files}\\)`)
        )
      }),
    timeout
  )

  it.effect(
    "passes its checks with the files of 0.2.0's starter, unchanged",
    () =>
      Effect.gen(function* () {
        const cwd = yield* copyOf(yield* Project)
        yield* sh(cwd, `git -C "${root}" archive 53dbe71:packages/cli/assets/starter | tar -x`)
        expect(readFileSync(join(cwd, "agent.ts"), "utf8")).toContain("satisfies AgentFile")
        yield* sh(cwd, "npm run typecheck && npm test && npm run eval")
      }),
    timeout
  )

  it.effect(
    "runs its Dockerfile's steps on PostgreSQL, and a call goes on after SIGTERM",
    () =>
      Effect.gen(function* () {
        const [project, cwd] = [yield* Project, yield* tempDirectory]
        const textOf = (name) => readFileSync(join(project, name), "utf8")
        const step = (pattern) => pattern.exec(textOf("Dockerfile"))[1]
        // The rules mean the same to git as to Docker.
        const taken = `git --git-dir="${cwd}/.git" --work-tree=. ls-files -z --others --exclude-from=.dockerignore`
        yield* sh(project, `git init -q "${cwd}" && ${taken} | tar -c --null -T - | tar -x -C "${cwd}"`)
        yield* sh(cwd, step(/^RUN (.*)/m))

        const env = {
          DUPLEX_TOKEN: "a-long-secret",
          DUPLEX_STORE: yield* (yield* postgres).database
        }
        const entry = quoted(step(/^ENTRYPOINT (.*)/m)).replace('"3000"', "0")
        const start = server(
          cwd,
          `${entry} ${/^SERVE_FLAGS=(.*)/m.exec(textOf(".env.example"))[1]} --drain-ms 4000`,
          env
        )
        const health = ({ url }) =>
          sh(cwd, `${quoted(step(/^HEALTHCHECK .* CMD (.*)/m)).replace("http://127.0.0.1:3000/", url)}; echo $?`)
        const connect = ({ url }) => dial(`${url}voice?token=${env.DUPLEX_TOKEN}`)

        const old = yield* start
        expect(yield* health(old)).toBe("0\n")
        const before = yield* connect(old)
        before.send({ type: "start", resumable: true })
        const { resumeToken, sessionId } = yield* before.until("started")
        old.child.kill("SIGTERM")
        yield* eventually(() => old.output().includes("Draining"))
        expect(yield* health(old)).toBe("1\n")
        yield* old.exit
        expect((yield* before.until("closed")).reason).toBe("session_suspended")

        const after = yield* connect(yield* start)
        after.send({ type: "resume", sessionId, resumeToken, afterSequence: 0 })
        yield* after.until("started")
        after.send({ type: "text", text: "Where is order 1042?" })
        yield* after.until("transcript", ({ text }) => text.includes("out for delivery"))
        expect(yield* sh(cwd, `DUPLEX_STORE=${env.DUPLEX_STORE} node_modules/.bin/duplex sessions`)).toContain(
          sessionId
        )
      }),
    timeout
  )
})
