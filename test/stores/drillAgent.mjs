// The database drill's agent. Each run of its tool is a line in a file.
import { appendFileSync } from "node:fs"
import { Effect } from "effect"
import { Tool } from "effect-duplex"

const charge = Tool.make("charge", {
  description: "Charges",
  handler: () => Tool.Call.use(({ session }) => Effect.sync(() => appendFileSync("effects", `${session.id}\n`)))
})

export default { tools: [charge], limits: { persistenceTimeout: process.env.DRILL_TIMEOUT } }
