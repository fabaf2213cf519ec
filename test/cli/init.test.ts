import { execFileSync } from "node:child_process"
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

it.live("git and the image leave out keys and calls, and keep the agent's own files", () =>
  Effect.gen(function* () {
    const cwd = yield* folderWith()
    const { stderr } = yield* duplex(["init", ".", "--package", source], { cwd })
    const kept = [...readdirSync(cwd), "assets/hold.wav", "assets/en/notice.txt", "vendor/a.tgz", "src/calls/book.ts"]
    const secret = `.env .env.production deploy/.env.local prod.env assets/.env
      call.wav out/first.wav call.txt call.vtt call.json exports/a.json duplex-traces/a.jsonl
      calls.db calls.db-wal data/a.sqlite a.sqlite-shm .duplex/a calls/a logs/a.jsonl logs/a.caller.audio logs/a.notes.json`.split(
      /\s+/
    )
    const git = (args, input?) => execFileSync("git", args, { cwd, input, encoding: "utf8" })
    git(["init", "-q"])
    expect(
      git(["check-ignore", "--stdin"], [...kept, ...secret].join("\n"))
        .trim()
        .split("\n")
    ).toEqual(secret)
    // Docker anchors a pattern at the root, so one that is for every folder has to say so.
    const rules = readFileSync(join(cwd, ".dockerignore"), "utf8")
    expect([rules, rules.match(/^\*[^*].*/gm)]).toEqual([readFileSync(join(cwd, ".gitignore"), "utf8"), null])
    expect(stderr).toContain("assets/")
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
