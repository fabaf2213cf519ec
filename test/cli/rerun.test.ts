import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { describe, expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { Wav } from "effect-duplex/audio"
import { duplex, folderWith, root } from "../support/files.ts"

const scenario = (city) => ({
  turns: [{ steps: [{ call: "pay", arguments: { city } }] }, { steps: [{ say: "Paid", durationMs: 200 }] }]
})

const agent = `
import { appendFileSync } from "node:fs"
import { Effect } from ${JSON.stringify(import.meta.resolve("effect"))}
import { Tool } from ${JSON.stringify(join(root, "dist/harness/src/index.js"))}
export default { tools: [Tool.make("pay", { description: "Pays", handler: () => Effect.sync(() => appendFileSync("paid", "x")) })] }`

const recorded = Effect.gen(function* () {
  const prices = { simulator: { inputText: 1000, outputText: 1000, outputAudio: 1000 } }
  const cwd = yield* folderWith({
    "oslo.json": scenario("Oslo"),
    "rome.json": scenario("Rome"),
    "agent.mjs": agent,
    "prices.json": prices
  })
  const run = (line) => duplex(line.split(" "), { cwd })
  expect((yield* run("run --text hi --quiet-ms 0 --agent agent.mjs --scenario oslo.json --session-id one")).code).toBe(
    0
  )
  return { cwd, run, read: (name) => readFileSync(join(cwd, name), "utf8") }
})

describe.concurrent("duplex", { timeout: 120_000 }, () => {
  it.live("shadow gates on calls, goes on past a bad recording, and runs real tools only when told to", () =>
    Effect.gen(function* () {
      const { read, run } = yield* recorded
      const shadow = (more) => run(`shadow --quiet-ms 0 --agent agent.mjs ${more}`)
      const same = yield* shadow("one .duplex/one.jsonl --scenario oslo.json --prices prices.json")
      expect(same.stdout).toMatch(/caller: hi +caller: hi.*2 passed, 0 different, 0 failed.*cost: \$0\.\d+/s)
      expect([same.code, read("paid")]).toEqual([0, "x"])

      const different = yield* shadow("one --scenario rome.json --json")
      expect([different.code, JSON.parse(different.stdout).runs[0].comparison.differences]).toEqual([2, ["calls"]])

      const failed = yield* shadow("missing one --scenario rome.json --fail-on none --live-tools")
      expect(failed.stdout).toMatch(/missing failed: There is no session.*1 passed, 0 different, 1 failed/s)
      expect([failed.code, read("paid")]).toEqual([1, "xx"])
    })
  )

  it.live("stores copies through the agent's redaction, and compares a redacted call with its redacted shadow", () =>
    Effect.gen(function* () {
      const { cwd, read, run } = yield* recorded
      const hiding = `
import { Redaction } from ${JSON.stringify(join(root, "dist/stores/src/index.js"))}
import agent from "./agent.mjs"
export default { ...agent, redact: Redaction.text((text) => text.replaceAll("Oslo", "[city]")) }`
      writeFileSync(join(cwd, "hiding.mjs"), hiding)
      yield* run("replay one --agent hiding.mjs --session-id two")
      const { code, stdout } = yield* run("shadow two --quiet-ms 0 --agent hiding.mjs --scenario oslo.json")
      const copies = readdirSync(join(cwd, ".duplex")).filter((name) => /(?<!^one)\.jsonl$/.test(name))
      expect([code, copies.length]).toEqual([0, 2])
      for (const text of [stdout, ...copies.map((name) => read(`.duplex/${name}`))]) {
        expect([text.includes("Oslo"), text.includes("[city]")]).toEqual([false, true])
      }
    })
  )

  it.live("replays, compares and exports a call from a file as people save it, then strips and deletes it", () =>
    Effect.gen(function* () {
      const { cwd, read, run } = yield* recorded
      yield* run("export one --jsonl saved.jsonl")
      writeFileSync(join(cwd, "copy.jsonl"), `\uFEFF${read("saved.jsonl").replaceAll("\n", "\r\n\r\n")}{"id":"one:`)
      expect((yield* run("replay copy.jsonl --session-id two")).stdout).toMatch(/caller +hi.*pay.*agent +Paid/s)
      expect((yield* run("compare one two")).stdout).toMatch(/No differences/)
      expect((yield* run("export copy.jsonl --wav a.wav --vtt a.vtt")).stdout).toMatch(/agent: Paid\n$/)
      expect((yield* Wav.decode(readFileSync(join(cwd, "a.wav")))).channels).toBe(2)
      expect([read("a.vtt").includes("<v agent>Paid"), read("paid")]).toEqual([true, "x"])

      expect((yield* run("strip one")).code).toBe(0)
      expect((yield* run("export one --wav b.wav")).stderr).toBe(
        "duplex: The recording one has no audio: it keeps only metadata\n"
      )
      expect(existsSync(join(cwd, "b.wav"))).toBe(false)
      expect((yield* run("prune --older-than 0s")).stdout).toBe("two\none\n")
    })
  )
})
