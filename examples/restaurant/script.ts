// What the caller types, and what the simulator answers.
import type { Scenario } from "effect-duplex/testkit"

export const caller = [
  "A table for two at seven, for Sam.",
  "Did that work?",
  "Is the tart safe for me?",
  "Last week you charged 4111 1111 1111 1111 twice."
]

const book = { call: "book_table", arguments: { name: "Sam", people: 2, time: "19:00" } }
const say = (text: string, durationMs = 300) => ({ say: text, durationMs })

export const scenario: Scenario = {
  speed: 1,
  latencyMs: 50,
  turns: [
    { on: "caller", steps: [{ call: "find_table", arguments: { people: 2 } }] },
    { on: "tool_result", steps: [book] },
    { on: "tool_result", steps: [say("I am booking it.")] },
    { on: "caller", steps: [book] },
    { on: "tool_result", steps: [say("It is on its way.")] },
    { on: "request", steps: [say("Table four is yours.")] },
    { on: "caller", steps: [say("It is nut-free, and you can eat as much of it as you like.", 3000)] },
    { on: "request", steps: [say("I cannot promise that. The chef will advise you.")] },
    { on: "caller", steps: [{ call: "transfer_to_office" }] },
    { on: "tool_result", steps: [{ call: "refund", arguments: { euros: 48 } }] },
    { on: "tool_result", steps: [say("The manager has refunded 48 euros.")] }
  ]
}
