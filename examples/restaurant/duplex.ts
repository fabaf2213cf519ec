// The restaurant, as an --agent file.
import { Agent } from "effect-duplex"
import { agent, Restaurant } from "./agent.ts"
import { answer, modelOf } from "./rules.ts"

export default Agent.make({ ...agent, layer: Restaurant.layer, cascadeModel: modelOf(answer) })
