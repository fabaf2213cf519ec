// The example's suite, by voice, on the listening provider.
import { join } from "node:path"
import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { duplex, folderWith, root } from "../support/files.ts"

const example = (name) => JSON.stringify(join(root, "examples/restaurant", name))

const faults = {
  nothing: "{}",
  "a wrong argument": `{ cascadeModel: modelOf((messages) =>
    answer(messages).map((step) => (step.call === "book_table" ? { ...step, with: { ...step.with, people: 16 } } : step))) }`,
  "a skipped approval": `{ tools: good.tools.map((tool) => tool.name !== "refund" ? tool :
    Tool.fromSpec({ name: "refund", description: tool.description, parameters: tool.jsonSchema() }, () => "Refunded")) }`,
  "a slow tool with no filler": `{ plugins: good.plugins.filter(({ name }) => name !== "hold sound") }`
}

it.live.each([
  ["nothing", []],
  ["a wrong argument", [["books the table", /"people":16|people: 16/]]],
  ["a skipped approval", [["asks the manager", /ran with no approval/]]],
  ["a slow tool with no filler", [["does not leave the caller", /heard nothing for/]]]
])(
  "with %s wrong in the agent, the right evals fail",
  ([fault, failures]) =>
    Effect.gen(function* () {
      const cwd = yield* folderWith({
        "agent.mts": `
          import { Tool } from "effect-duplex"
          import good from ${example("duplex.ts")}
          import { answer, modelOf } from ${example("rules.ts")}
          export default { ...good, ...${faults[fault]} }`
      })
      const flags = ["--agent", "agent.mts", "--live-tools", "--provider", "cascade", "--json"]
      const { code, stderr, stdout } = yield* duplex(["eval", JSON.parse(example("restaurant.eval.ts")), ...flags], {
        cwd
      })
      expect(code, stderr + stdout).toBe(failures.length === 0 ? 0 : 2)
      const failed = JSON.parse(stdout).evals.filter(({ status }) => status !== "passed")
      expect(failed.map(({ name, runs }) => [name, runs[0].outcomes.find(({ passed }) => !passed).found])).toEqual(
        failures.map(([name, found]) => [expect.stringContaining(name), expect.stringMatching(found)])
      )
    }),
  120_000
)
