import { readdirSync, readFileSync } from "node:fs"
import { join } from "node:path"
import { describe, expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { layerOf } from "../support/adapters.ts"
import { background, cli, duplex, folderWith } from "../support/files.ts"
import { wired } from "../support/realtime.ts"
import { digest, fromServer, readTrace } from "../support/traces.ts"
import { wires } from "../support/wires.ts"

const key = "sk-not-a-real-key"
const only = ["--only", "typed"]

describe.concurrent("duplex check", () => {
  it.live("passes an endpoint that does what it is asked", () =>
    Effect.gen(function* () {
      const [url] = yield* (yield* background([cli, "simulate", "--port", "0"])).until(/ws:\S+/)
      const { code, stdout } = yield* duplex([
        "check",
        "--provider",
        "openai-realtime",
        "--url",
        url,
        ...only,
        "--json"
      ])
      expect([code, ...new Set(JSON.parse(stdout).map((result) => result.status))]).toEqual([0, "passed"])
    })
  )

  it.live("fails one that refuses, and says why", () =>
    Effect.gen(function* () {
      const cwd = yield* folderWith({ "s.json": { turns: [], refuseConfiguration: true } })
      const [url] = yield* (yield* background([cli, "simulate", "--port", "0", "--scenario", "s.json"], { cwd })).until(
        /ws:\S+/
      )
      expect(yield* duplex(["check", "--provider", "openai-realtime", "--url", url, ...only], { cwd })).toMatchObject({
        code: 1,
        stdout: expect.stringMatching(/^failed: .*refuse/i),
        stderr: expect.stringMatching(/duplex-traces.*checks failed\n$/s)
      })
      const [file] = readdirSync(join(cwd, "duplex-traces"))
      expect(readTrace(join(cwd, "duplex-traces", file)).at(-1)).toMatchObject({
        dir: "server",
        frame: { type: "error" }
      })
    })
  )

  it.live.each(wires)("writes a trace of %s with no key or audio, which plays back as the same call", (wire) =>
    Effect.gen(function* () {
      const cwd = yield* folderWith({})
      const [url] = yield* (yield* background([cli, "simulate", "--port", "0", "--wire", wire])).until(/ws:\S+/)
      const env = { OPENAI_API_KEY: key, XAI_API_KEY: key, GEMINI_API_KEY: key }
      const flags = ["--provider", wire, "--url", url, "--only", "answers the caller's", "--trace", "out", "--json"]
      const [{ status, trace }] = JSON.parse((yield* duplex(["check", ...flags], { cwd, env })).stdout)
      expect([status, trace]).toEqual(["passed", expect.stringMatching(`^out/${wire}--answers-the-callers`)])
      expect(readFileSync(join(cwd, trace), "utf8")).not.toMatch(new RegExp(`${key}|[\\w+/]{60}`))

      const call = yield* wired(layerOf(wire), {}, fromServer(readTrace(join(cwd, trace))))
      const { outputMs, said } = digest(yield* call.report)
      expect([outputMs > 0, said]).toEqual([true, expect.arrayContaining([expect.stringMatching(/^assistant: I/)])])
    })
  )
})
