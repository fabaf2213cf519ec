import { Effect, Layer } from "effect"
import { Agent, type Harness } from "effect-duplex"
import { agentServices } from "#server/agentServices"
import { loadAgent } from "./agent.ts"
import { note, refuse } from "./terminal.ts"
import type { Given } from "./usage.ts"

/**
 * The agent of an eval, a replay or a shadow run. `open` builds its layer only with `--live-tools`, and gives it with the
 * services to run it in.
 */
export const loadRerunAgent = Effect.fnUntraced(function* (given: Pick<Given<"replay">, "agent" | "liveTools">) {
  if (given.liveTools && given.agent === undefined) return yield* refuse("--live-tools needs --agent")
  const loaded = given.agent === undefined ? undefined : yield* loadAgent(given.agent)
  const open = Effect.fnUntraced(function* <Out, E, R>(platform: Layer.Layer<Out | Harness, E, R>) {
    const live = given.liveTools ? loaded : undefined
    const services = yield* Layer.build(Layer.merge(platform, agentServices(live)))
    const skipped = live ? [] : (loaded?.plugins ?? []).filter(({ sideEffects }) => sideEffects !== false)
    if (skipped.length > 0) {
      yield* note(`Without --live-tools, these plugins do not run: ${skipped.map(({ name }) => name).join(", ")}.`)
    }
    const agent = live ? yield* Effect.provideContext(Agent.open({ ...live, afterCall: undefined }), services) : loaded
    return { agent, services }
  })
  return { cascadeModel: loaded?.cascadeModel, open }
})
