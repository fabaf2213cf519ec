// The same agent with consent, which every caller gives at once. It runs from a copy, beside the usual one.
import { Consent } from "effect-duplex"
import agent from "./usualAgent.mjs"

export default {
  ...agent,
  plugins: [Consent.make({ ask: (session) => Consent.answer(session, true) })]
}
