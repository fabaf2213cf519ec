import { Effect, Redacted, Schema } from "effect"
import { Agent, Tool } from "effect-duplex"
import { Line } from "effect-duplex/phone"

const desks = { billing: "+15550101", repairs: "sip:repairs@example.com" }

// The model chooses a desk, and never a number.
const transfer = Tool.make("transfer", {
  description: "Puts the caller through to a person. Say so first",
  parameters: Schema.Struct({ desk: Schema.Literals(["billing", "repairs"]), summary: Schema.String }),
  handler: ({ desk, summary }) => Line.use((line) => line.transfer(desks[desk], { summary }))
})

const checkPin = Tool.make("check_pin", {
  description: "Lets the caller key in their four-digit PIN. Ask for it first",
  handler: Effect.fn(function* () {
    const line = yield* Line
    const { keys } = yield* line.collectKeys({ length: 4 })
    return { isRight: Redacted.value(keys) === "2468" }
  })
})

export default Agent.make({
  forCall: ({ from }) => ({ instructions: `You answer the phone for a shop. The caller is ${from}.` }),
  tools: [transfer, checkPin],
  phone: { allow: Object.values(desks) }
})
