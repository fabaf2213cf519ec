import { Schema } from "effect"
import { Agent, Tool } from "effect-duplex"

// Put your own database or API in place of these two.
const orders = new Map([["1042", "out for delivery"]])
const customers = new Map([["+15550123", { id: 42, name: "Sam" }]])

const findOrder = Tool.make("find_order", {
  description: "Says where an order is",
  parameters: Schema.Struct({ order: Schema.String }),
  handler: async ({ order }) => ({ order, status: orders.get(order) ?? "unknown" })
})

const instructions = "You answer the phone for a shop, and help callers with their orders. Be brief."

export default Agent.make({
  instructions,
  tools: [findOrder],
  // What this returns replaces the settings above, for one call. A caller can fake a number, so it proves nothing.
  forCall({ from }) {
    const customer = customers.get(from ?? "")
    if (customer === undefined) return undefined
    return {
      instructions: `${instructions} The caller is probably ${customer.name}.`,
      metadata: { customer: { id: customer.id } }
    }
  }
})
