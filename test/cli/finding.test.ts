import { spawn } from "node:child_process"
import { existsSync, readdirSync, rmSync, statSync } from "node:fs"
import { join } from "node:path"
import { describe, expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { EventStore } from "effect-duplex"
import { cli, duplex, folderWith } from "../support/files.ts"
import { ended, said, writeLog } from "../support/search.ts"
import { eventually, http, serve } from "../support/server.ts"
import { jsonl } from "../support/stores.ts"

const march = Date.parse("2026-03-01T12:00Z")

/** The command, on a store with a few calls. */
const withCalls = Effect.gen(function* () {
  const { directory, store } = yield* jsonl()
  yield* Effect.all([
    writeLog("ada", { atMs: march, metadata: { customer: { id: 42 } } }, said(`Ich zahle 100% "GRÖSSER"`), ended()),
    writeLog("copy", { atMs: march + 1, metadata: { replayOf: "ada" } }, ended()),
    writeLog(
      "bob",
      { atMs: Date.now() - 3_600_000, metadata: { url: "a=\u001b" } },
      said("100"),
      ended("answer_failed")
    )
  ]).pipe(Effect.provideService(EventStore, store))
  return { directory, run: (...args) => duplex([...args, "--store", directory]) }
})

/** Runs the command at a terminal, and types `answer` if it asks. */
const atTerminal = (args, answer) =>
  Effect.callback((resume) => {
    const child = spawn("script", ["-qec", [process.execPath, cli, ...args].join(" "), "/dev/null"])
    let output = ""
    child.stdout.on("data", (data) => String(data).includes("[y/N]") && child.stdin.write(`${answer}\n`))
    child.stdout.on("data", (data) => (output += data))
    child.on("close", (code) => resume(Effect.succeed({ code, output })))
    return Effect.sync(() => child.kill("SIGKILL"))
  })

const hasSqlite = process.getBuiltinModule("node:sqlite") !== undefined

describe.concurrent("finding calls", { timeout: 120_000 }, () => {
  it.live("duplex sessions filters, limits and shows metadata as text", () =>
    Effect.gen(function* () {
      const { run } = yield* withCalls
      for (const [flags, ids] of [
        [["--since", "1d", "--failed", "--where", "url=a=\u001b"], ["bob"]],
        [["--since", "2026-03-01", "--until", "2026-03-01T14:01+02:00", "--limit", "1"], ["copy"]],
        [["--search", `100% "größer"`], ["ada"]]
      ]) {
        const listed = JSON.parse((yield* run("sessions", "--json", ...flags)).stdout)
        expect(listed.map((each) => each.sessionId)).toEqual(ids)
      }
      expect((yield* run("sessions")).stdout).toMatch(/METADATA\nbob .*answer_failed +\{"url":"a=\\u001b"\}\n/)
    })
  )

  it.live("a malformed filter, date or metadata is refused by name", () =>
    Effect.gen(function* () {
      const cwd = yield* folderWith({ "s.json": '\ufeff{\r\n  "turns": [\r\n    { "steps": [] },\r\n  ]\r\n}' })
      for (const [args, message] of [
        [["sessions", "--since", "2026-02-30"], /--since.*2026-02-30.*a date such as/],
        [["sessions", "--where", "customer"], /--where.*customer.*KEY=VALUE/],
        [["erase", "--yes"], /erase needs a filter/],
        [["run", "--metadata", "[1]"], /--metadata: it must be an object/],
        [["run", "--metadata", '{"a" 1}'], /--metadata: it is not JSON at line 1, column 6: colon expected/],
        [["run", "--scenario", "s.json"], /s.json: it is not JSON in UTF-8 at line 4, column 3: value expected/]
      ]) {
        expect(yield* duplex(args, { cwd })).toMatchObject({ code: 1, stderr: expect.stringMatching(message) })
      }
    })
  )

  it.live("erase asks first, and delete names the copies that it leaves", () =>
    Effect.gen(function* () {
      const { directory, run } = yield* withCalls
      const unasked = yield* run("erase", "--where", "customer.id=42")
      expect(unasked).toMatchObject({ code: 1, stderr: expect.stringContaining("2 sessions for good. Add --yes") })
      const planned = yield* run("erase", "--where", "customer.id=42", "--dry-run")
      expect(planned).toMatchObject({ code: 0, stdout: "copy\nada\n", stderr: expect.stringMatching(/^Would be/) })
      const deleted = yield* run("delete", "ada")
      expect(deleted).toMatchObject({ code: 0, stdout: "ada\n", stderr: expect.stringMatching(/copy is left.*: copy/) })
      expect(existsSync(join(directory, "copy.jsonl"))).toBe(true)
    })
  )

  it.live("a server runs the agent's after-call hook again after it is killed in the middle", () =>
    Effect.gen(function* () {
      const { directory, run } = yield* withCalls
      const hook = (body) => `import { Effect } from "${import.meta.resolve("effect")}"
        export default { afterCall: { name: "crm", sinceMs: 0, timeout: "2 seconds", run: (call) => Effect.sync(() => ${body}) } }`
      const cwd = yield* folderWith({
        "dies.mjs": hook(`process.kill(process.pid, "SIGKILL")`),
        "works.mjs": hook(`({ customer: call.report.metadata.customer?.id, attempt: call.attempt })`)
      })
      yield* run("delete", "bob")
      yield* duplex(["serve", "--port", "0", "--agent", "dies.mjs", "--store", directory], { cwd })
      expect((yield* run("report", "ada")).stdout).toMatch(/^After the call crm: not done after 1 try$/m)
      yield* serve(["--agent", "works.mjs", "--store", directory], { cwd })
      const listed = Effect.map(Effect.delay(run("sessions", "--json"), "2 seconds"), ({ stdout }) =>
        JSON.parse(stdout)
      )
      const noted = yield* eventually(Effect.map(listed, (calls) => calls.find(({ notes }) => notes?.crm)))
      expect(noted.notes).toEqual({ crm: { customer: 42, attempt: 2 } })
      expect((yield* run("sessions", "--note", "crm.customer=42")).stdout).toMatch(/\nada /)
    })
  )

  it.live.runIf(process.platform === "linux")("prune and a delete of several calls ask first at a terminal", () =>
    Effect.gen(function* () {
      const { directory } = yield* withCalls
      const prune = ["prune", "--older-than", "1d", "--store", directory]
      for (const args of [prune, ["delete", "ada", "bob", "--store", directory]]) {
        expect(yield* atTerminal(args, "")).toMatchObject({
          code: 1,
          output: expect.stringContaining("Delete 2 sessions for good")
        })
      }
      expect(readdirSync(directory)).toHaveLength(3)
      expect((yield* atTerminal(prune, "y")).code).toBe(0)
      expect(readdirSync(directory)).toEqual(["bob.jsonl"])
    })
  )

  it.live("a command that reads or deletes fails on a store that does not exist, and makes none", () =>
    Effect.gen(function* () {
      const cwd = yield* folderWith()
      for (const store of ["cals", ...(hasSqlite ? ["sqlite:cals"] : [])]) {
        for (const args of ["erase --where id=1 --yes", "prune --older-than 1d", "sessions", "report a"]) {
          const failed = yield* duplex([...args.split(" "), "--store", store], { cwd })
          expect([failed.code, failed.stderr]).toEqual([
            1,
            expect.stringContaining("duplex: There is no store at cals\n")
          ])
        }
      }
      expect(readdirSync(cwd)).toEqual([])
    })
  )

  it.live("an address is never taken for a folder, and no message has its password", () =>
    Effect.gen(function* () {
      const cwd = yield* folderWith()
      const url = "postgres://app:s3cret@127.0.0.1:1/calls"
      const stores = [
        `"${url}"`,
        `jdbc:${url}`,
        "app:s3cret@127.0.0.1:1/calls",
        "host=127.0.0.1 password=s3cret",
        "sqlite://app:s3cret@127.0.0.1:1/calls",
        "postgres://127.0.0.1:1/s3cret@127.0.0.1/calls"
      ]
      for (const store of stores) {
        const { code, stderr } = yield* duplex(["run", "--text", "Hi", "--store", store], { cwd })
        expect([code, stderr], store).toEqual([1, expect.stringMatching(/^duplex: --store (?!.*s3cret)/)])
      }
      for (const args of [
        ["sessions", url],
        ["report", "postgres://127.0.0.1:1/calls?password=s3cret"]
      ]) {
        expect((yield* duplex(args, { cwd })).stderr).toMatch(/^duplex: (?!.*s3cret).*\*\*\*/)
      }
      expect(readdirSync(cwd)).toEqual([])
    })
  )

  it.live("a hook that has failed shows in the list and the report, and retry runs it again", () =>
    Effect.gen(function* () {
      const hook = (body) => `export default { afterCall: { name: "crm", maxAttempts: 1, run: async () => ${body} } }`
      const cwd = yield* folderWith({
        "fails.mjs": hook(`{ throw new Error("CRM is down") }`),
        "works.mjs": hook(`({ sent: true })`),
        "s.json": { latencyMs: 0, turns: [{ on: "caller", steps: [{ say: "Noted.", durationMs: 100 }] }] }
      })
      const run = (line) => duplex(line.split(" "), { cwd })
      yield* run("run --text Hi --session-id a --agent fails.mjs --scenario s.json --pace instant --quiet-ms 100")
      expect((yield* run("sessions --failed")).stdout).toMatch(/\na .*hook crm failed/)
      expect((yield* run("report a")).stdout).toContain("crm: It failed after 1 try: CRM is down")
      expect((yield* run("retry --agent fails.mjs")).code).toBe(1)
      expect(yield* run("retry --agent works.mjs")).toMatchObject({ code: 0, stdout: "a\n" })
      expect((yield* run("report a")).stdout).toContain('crm: {"sent":true}')
      const paths = ["", ...readdirSync(join(cwd, ".duplex"), { recursive: true, encoding: "utf8" })]
      expect(paths.filter((path) => statSync(join(cwd, ".duplex", path)).mode & 0o077)).toEqual([])
    })
  )

  it.live("/healthz fails while the store cannot take a call, and does not say why", () =>
    Effect.gen(function* () {
      const cwd = yield* folderWith({ calls: "a file where the folder should be" })
      const { url } = yield* serve(["--store", "calls"], { cwd })
      expect(yield* http(`${url}healthz`)).toMatchObject({ status: 503, text: '{"status":"store_unavailable"}' })
      rmSync(join(cwd, "calls"))
      yield* eventually(Effect.map(http(`${url}healthz`), ({ status }) => status === 200))
    })
  )
})
