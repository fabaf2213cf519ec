import { Effect } from "effect"
import { Agent } from "effect-duplex"
import { demoAgent } from "./demo.ts"
import { cannot } from "./files.ts"
import { loadModule } from "./modules.ts"

/** Loads an agent's module. Nothing can check before a call that the agent's layer has all that its hooks need. */
export const loadAgent = Effect.fnUntraced(function* (path: string, version?: number) {
  const agent = (yield* loadModule(path, version)).default as Agent.Agent
  yield* Effect.mapError(Agent.check(agent), ({ message }) => cannot("use", `the default export of ${path}`, message))
  return agent
})

/** The agent at `path`, or else the demo's. */
export const agentOrDemo = (path: string | undefined) =>
  path === undefined ? Effect.succeed<Agent.Agent>(demoAgent) : loadAgent(path)
