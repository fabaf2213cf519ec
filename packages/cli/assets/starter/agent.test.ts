// This tests your code. The model is the simulator, which follows the script below.
import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { advanceUntilDone, runTrajectory, Simulator, waitForEvent } from "effect-duplex/testkit"
import agent from "./agent.ts"

const turns = [{ steps: [{ call: "find_order", arguments: { order: "1042" } }] }]

it.effect("finds an order", () =>
  Effect.gen(function* () {
    const { history } = yield* runTrajectory({
      tools: agent.tools.filter((tool) => tool.name === "find_order"),
      drive: (session) =>
        Effect.andThen(session.sendText("Where is order 1042?"), waitForEvent(session, "tool.completed"))
    })
    const results = history.flatMap((event) => (event.type === "tool.completed" ? [event.outcome] : []))
    expect(results).toMatchObject([{ result: { status: "out for delivery" } }])
  }).pipe(Effect.provide(Simulator.layerProvider({ scenario: { turns } })), advanceUntilDone)
)
