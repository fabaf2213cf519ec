import type { Agent } from "effect-duplex"

/** The default export of a file for `duplex --agent`: what `Agent.make` gives, or a plain object that `satisfies` this. */
export type AgentFile = Agent.Any
