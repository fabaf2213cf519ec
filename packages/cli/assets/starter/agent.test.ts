// This tests your code. The model is the simulator, which follows the script below.
import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { Caller, Expect } from "effect-duplex/evals"
import agent from "./agent.ts"
import { holdCall } from "./holdCall.ts"

const turns = [
  { steps: [{ say: "Hello." }] },
  { steps: [{ call: "find_order", arguments: { order: "1042" } }] },
  { steps: [{ say: "It is on its way." }] }
]

it.effect("knows a customer by their number, and finds their order", () =>
  Effect.gen(function* () {
    const { instructions, toolResults } = yield* holdCall(
      agent,
      { turns },
      {
        phone: { from: "+15550123" },
        caller: Caller.turns(["Where is order 1042?"]),
        expect: [Expect.called("find_order")]
      }
    )
    expect(instructions).toContain("Sam")
    expect(toolResults).toMatchObject([{ result: { status: "out for delivery" } }])
  })
)
