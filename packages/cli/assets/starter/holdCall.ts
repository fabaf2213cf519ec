// For tests: one call with your agent, a scripted model and a fake phone line. Waits take no real time.
import { Effect, Layer, Stream } from "effect"
import { type Agent, EventStore, Harness } from "effect-duplex"
import { Eval } from "effect-duplex/evals"
import type { Line } from "effect-duplex/phone"
import { MemoryStore } from "effect-duplex/stores"
import { advanceUntilDone, type Scenario, Simulator } from "effect-duplex/testkit"

/** It fails unless `call.expect` holds, and gives the instructions that the model got and what the tools returned. */
export const holdCall = (agent: Agent.Agent<Line>, scenario: Scenario, call: Eval.Definition) => {
  // `merge` puts layers side by side. `provideMerge` gives them the store, and lets the test use it too.
  const Fakes = Layer.merge(Harness.layer(), Simulator.layerProvider({ scenario })).pipe(
    Layer.provideMerge(MemoryStore.layer)
  )
  return Effect.gen(function* () {
    const [result] = yield* Eval.check(Eval.make("the call", call), { agent })
    const store = yield* EventStore
    const log = yield* Stream.runCollect(store.read(result?.runs[0]?.sessionId ?? ""))
    return {
      log,
      instructions: log.find((event) => event.type === "session.started")?.instructions,
      toolResults: log.flatMap((event) => (event.type === "tool.completed" ? [event.outcome] : []))
    }
  }).pipe(Effect.provide(Fakes), advanceUntilDone)
}
