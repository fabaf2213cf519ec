import { join } from "node:path"
import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { Wav } from "effect-duplex/audio"
import { tone } from "effect-duplex/testkit"
import { background, cli, duplex, folderWith, root } from "../support/files.ts"
import { wires } from "../support/wires.ts"

for (const wire of wires) {
  it.live(
    `the example agent finishes its call on ${wire}`,
    () =>
      Effect.gen(function* () {
        const cwd = yield* folderWith({ "in.wav": Wav.encode({ sampleRate: 24_000, channels: 1, data: tone(400) }) })
        const scenario = join(root, "examples/scenario.json")
        const simulator = yield* background([cli, "simulate", "--port", "0", "--wire", wire, "--scenario", scenario])
        const [url] = yield* simulator.until(/ws:\S+/)
        const flags = `run --provider ${wire} --url ${url} --input in.wav --quiet-ms 1500 --json --agent`
        const { code, stdout } = yield* duplex([...flags.split(" "), join(root, "examples/agent.mjs")], { cwd })
        const report = JSON.parse(stdout)
        expect(report).toMatchObject({
          provider: wire,
          end: { reason: "caller_finished" },
          calls: [
            { name: "find_order", delivered: true },
            { name: "ask_courier", delivered: true }
          ],
          tasks: [{ status: "completed", result: { delivery: "Friday" } }],
          errors: []
        })
        expect(report.messages.at(-1).text).toBe("It comes on Friday.")
        expect(code).toBe(0)
      }),
    { concurrent: true }
  )
}
