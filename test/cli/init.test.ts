import { existsSync, readdirSync, readFileSync } from "node:fs"
import { join } from "node:path"
import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { duplex, folderWith } from "../support/files.ts"

const source = "git+https://example.com/effect-duplex.git"

it.live("init makes a project in a new repository, with the package from where it is told", () =>
  Effect.gen(function* () {
    const cwd = yield* folderWith({ "my agent/.git/HEAD": "" })
    expect(yield* duplex(["init", "my agent", "--package", source], { cwd })).toMatchObject({ code: 0 })
    const { dependencies } = JSON.parse(readFileSync(join(cwd, "my agent/package.json"), "utf8"))
    expect(dependencies).toMatchObject({ "effect-duplex": source, effect: expect.stringMatching(/^\^4/) })
    expect(readdirSync(join(cwd, "my agent"))).toEqual(expect.arrayContaining([".gitignore", "agent.ts", "Dockerfile"]))
  })
)

it.live.each([
  ["used", "Cannot use used: it is not empty (it has agent.ts). Name a new folder"],
  ["used/agent.ts", "Cannot use used/agent.ts: not a directory"],
  ["", "Name a folder"]
])("init refuses %j, and writes nothing", ([folder, message]) =>
  Effect.gen(function* () {
    const cwd = yield* folderWith({ "used/agent.ts": "mine" })
    const { code, stderr } = yield* duplex(["init", folder, "--package", source], { cwd })
    expect([code, stderr]).toEqual([1, expect.stringContaining(message)])
    expect([readdirSync(join(cwd, "used")), existsSync(join(cwd, "package.json"))]).toEqual([["agent.ts"], false])
    expect(readFileSync(join(cwd, "used/agent.ts"), "utf8")).toBe("mine")
  })
)

it.live("DUPLEX_STORE names the store, unless --store does", () =>
  Effect.gen(function* () {
    const options = { cwd: yield* folderWith(), env: { DUPLEX_STORE: "ftp://calls" } }
    expect((yield* duplex(["sessions"], options)).stderr).toContain("--store takes a folder")
    expect((yield* duplex(["sessions", "--store", "."], options)).code).toBe(0)
  })
)
