import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { Tool } from "effect-duplex"
import { Caller, Expect } from "effect-duplex/evals"
import { evalRig, say } from "./rig.ts"

const prompt = [Expect.latencyUnder("30 seconds", { at: "p50" }), Expect.deadAirUnder("30 seconds")]
const tools = [
  Tool.make("find", { description: "", handler: () => Effect.succeed("found") }),
  Tool.make("note", { description: "", handler: () => Effect.succeed(Tool.noReply()) })
]
const [answer, nothing] = [[say("At nine.")], []]
const questions = ["When do you open?", "And close?", "Are you there?"]

const check = Effect.fnUntraced(function* (answers, definition) {
  const rig = yield* evalRig({ turns: answers.map((steps) => ({ steps })) })
  const { error, outcomes } = yield* rig.once({ expect: prompt, ...definition }, { agent: { tools } })
  return error ?? outcomes.map(({ found, passed, turn }) => passed || `${turn}: ${found}`)
})

it.effect.each([
  ["a typed question", [answer, nothing, answer], {}, "2: No answer came to the caller"],
  ["the last question", [answer, answer, nothing], {}, "3: No answer came to the caller"],
  ["a spoken question", [answer, nothing, answer], { speaks: true }, "2: No answer came to the caller"],
  [
    "a tool's result",
    [answer, [say("One moment."), { call: "find" }], nothing, answer],
    {},
    "2: No answer came to a tool's result"
  ]
])("an agent that leaves %s unanswered fails any limit on latency and dead air", ([, answers, options, found]) =>
  Effect.map(check(answers, { caller: Caller.turns(questions, options) }), (got) => expect(got).toEqual([found, found]))
)

it.effect("so does one that never greets, or never notices the caller's speech", () =>
  Effect.gen(function* () {
    const ungreeted = yield* check([nothing, answer], { caller: Caller.turns(["Hello?"]), greeting: true })
    expect(ungreeted).toEqual(Array(2).fill("0: No answer came to a request to speak"))
    const caller = Caller.turns(["When do you open?", { say: "And close?" }])
    const unheard = yield* check([answer], { caller, impairments: { packetLoss: 1 } })
    expect(unheard).toEqual(Array(2).fill("2: No answer came to the caller"))
  })
)

it.effect.each([
  ["answers all", [answer, [{ call: "find" }], answer, answer], questions],
  ["has a tool that needs no reply", [answer, [{ call: "note" }], answer], questions],
  [
    "is interrupted, and hung up on",
    [[say("A long story", 9000)], answer],
    ["Tell me", { say: "Stop that", interruptAfter: 500 }, { hangUp: true }]
  ]
])("an agent that %s passes them", ([, answers, turns]) =>
  Effect.map(check(answers, { caller: Caller.turns(turns) }), (got) => expect(got).toEqual([true, true]))
)
