import { existsSync, rmSync } from "node:fs"
import { join } from "node:path"
import { describe, expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { EventStore } from "effect-duplex"
import { duplex, folderWith } from "../support/files.ts"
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
        export default { afterCall: { name: "crm", timeout: "2 seconds", run: (call) => Effect.sync(() => ${body}) } }`
      const cwd = yield* folderWith({
        "dies.mjs": hook(`process.kill(process.pid, "SIGKILL")`),
        "works.mjs": hook(`({ customer: call.report.metadata.customer?.id, attempt: call.attempt })`)
      })
      yield* run("delete", "bob")
      yield* duplex(["serve", "--port", "0", "--agent", "dies.mjs", "--store", directory], { cwd })
      expect((yield* run("report", "ada")).stdout).toMatch(/^After the call crm: not done after 1 try$/m)
      const { url } = yield* serve(["--agent", "works.mjs", "--store", directory], { cwd })
      const noted = Effect.map(http(`${url}api/calls`), (page) => page.json().calls.find((call) => call.notes))
      expect((yield* eventually(noted)).notes).toEqual({ crm: { customer: 42, attempt: 2 } })
      expect((yield* run("sessions", "--note", "crm.customer=42")).stdout).toMatch(/\nada /)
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
