import { Agent, Guardrail, Tool } from "effect-duplex"
import { z } from "zod"

// Your service's own code.
const orders = {
  async find(id: string, { signal }: { signal: AbortSignal }) {
    signal.throwIfAborted()
    return id === "1042" ? { status: "out for delivery" } : undefined
  }
}

const findOrder = Tool.make("find_order", {
  description: "Says where an order is",
  parameters: z.object({ order: z.string().describe("The order's number") }),
  async handler({ order }, { signal }) {
    const found = await orders.find(order, { signal })
    if (found === undefined) throw new Tool.Failure({ message: `There is no order ${order}` })
    return found
  }
})

const noPromises = Guardrail.make({
  name: "promises",
  role: "assistant",
  check: ({ text }) => (/guarantee/i.test(text) ? Guardrail.steer("Promise nothing.") : Guardrail.pass)
})

export default Agent.make({
  instructions: "You help a shop's customers with their orders.",
  voice: "marin",
  tools: [findOrder],
  plugins: [noPromises],
  forCall: async ({ user }) => ({ metadata: { user } })
})
