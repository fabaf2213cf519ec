// A guide's code blocks say what they are for. One that names a file is saved as that, `sh` is run, `sh serves` is
// started and asked for a page, and `text` is what the last commands printed. Other `sh` blocks need what CI lacks.
import { cpSync, mkdirSync, symlinkSync, writeFileSync } from "node:fs"
import { basename, dirname, join } from "node:path"
import { expect } from "@effect/vitest"
import { Effect, Semaphore } from "effect"
import { tempDirectory } from "../support/files.ts"
import { textOf } from "./docs.ts"
import { server, sh } from "./shell.ts"

const notRun = ["installs", "needs-key", "needs-docker"]

/** The guides name their ports. */
const ports = Semaphore.makeUnsafe(1)

const serves = Effect.fnUntraced(function* (cwd, commands) {
  for (const command of commands) {
    const { url } = yield* server(cwd, command)
    expect((yield* Effect.promise(() => fetch(url))).status).toBe(200)
  }
}, Effect.scoped)

/** A copy of a project that `duplex init` made, sharing its packages. */
export const copyOf = (project) =>
  Effect.tap(tempDirectory, (cwd) =>
    Effect.sync(() => {
      cpSync(project, cwd, { recursive: true, filter: (path) => !["node_modules", "vendor"].includes(basename(path)) })
      symlinkSync(join(project, "node_modules"), join(cwd, "node_modules"))
    })
  )

export const follow = Effect.fnUntraced(function* (project, page) {
  const cwd = yield* copyOf(project)
  let printed = ""
  for (const [, language, purpose, code] of textOf(page).matchAll(/^```(\w*) ?(.*)\n([^]*?)^```/gm)) {
    const lines = code.trim().split("\n")
    if (language === "text") for (const line of lines) expect(printed, page).toContain(line)
    else if (language !== "sh") {
      expect(purpose, `A block of ${page} must name its file`).toMatch(/\.\w+$/)
      mkdirSync(dirname(join(cwd, purpose)), { recursive: true })
      writeFileSync(join(cwd, purpose), code)
    } else if (purpose === "") printed = yield* sh(cwd, `set -e\n${code}`)
    else if (purpose === "serves") yield* ports.withPermit(serves(cwd, lines))
    else expect(notRun, page).toContain(purpose)
  }
  yield* sh(cwd, "npm run typecheck")
}, Effect.scoped)
