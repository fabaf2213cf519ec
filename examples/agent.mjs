// An agent for `duplex run --agent`. It runs unchanged on every provider. With no key:
//   npx duplex simulate --wire openai-live --scenario examples/scenario.json
//   npx duplex run --provider openai-live --url ws://127.0.0.1:8787/ --agent examples/agent.mjs --text "Where is order 1042?"
import { Effect, Schema } from "effect"
import { Agent, Task, Tool } from "effect-duplex"

const Order = Schema.Struct({ order: Schema.String })

const findOrder = Tool.make("find_order", {
  description: "Says where an order is",
  parameters: Order,
  handler: ({ order }) => Effect.succeed({ order, status: "held at the depot" })
})

const askCourier = Tool.make("ask_courier", {
  description: "Asks the courier for a new delivery date. It takes a while, and reports back",
  parameters: Order,
  handler: ({ order }) =>
    Task.start(
      Effect.gen(function* () {
        yield* Tool.progress({ stage: "waiting for the courier" })
        yield* Effect.sleep("2 seconds")
        return { order, delivery: "Friday" }
      })
    )
})

export default Agent.make({
  instructions: "You help callers with their orders. If an order is held up, ask the courier for a new date.",
  tools: [findOrder, askCourier]
})
