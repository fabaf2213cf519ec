// What a checkout serves. It runs from a copy, in a project that has that checkout installed.
import { Effect, Schema } from "effect"
import { Tool } from "effect-duplex"

export default {
  instructions: "Help callers with their orders.",
  tools: [
    Tool.make("find_order", {
      description: "Says where an order is",
      parameters: Schema.Struct({ order: Schema.String }),
      handler: () => Effect.succeed("shipped")
    })
  ]
}
