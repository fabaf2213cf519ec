import { Agent, Guardrail, Tool } from "effect-duplex"
import { z } from "zod"

const findOrder = Tool.make("find_order", {
  description: "Says where an order is",
  parameters: z.object({ order: z.string().transform(Number) }),
  handler: async ({ order }) => ({ next: order + 1 })
})

export default Agent.make({
  instructions: "Nobody should get these.",
  voice: "cedar",
  audioRetention: "metadata",
  forCall: async () => ({ instructions: "Chosen for this call.", tools: [findOrder], metadata: { shop: "north" } }),
  plugins: [
    Guardrail.make({
      name: "promises",
      role: "assistant",
      check: async ({ text }) => (text.includes("guarantee") ? Guardrail.steer("Promise nothing.") : Guardrail.pass)
    })
  ],
  phone: { onStarted() {} }
})
