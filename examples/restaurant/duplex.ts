// The restaurant, as an --agent file.
import { Effect } from "effect"
import type { Session } from "effect-duplex"
import { agent, hideCardNumbers, protect, Restaurant } from "./agent.ts"
import { speakUp } from "./host.ts"
import { answer, modelOf } from "./rules.ts"

export default {
  ...agent,
  layer: Restaurant.layer,
  onSession: (session: Session.Session) => Effect.andThen(protect(session), speakUp(session)),
  redact: hideCardNumbers,
  cascadeModel: modelOf(answer)
}
