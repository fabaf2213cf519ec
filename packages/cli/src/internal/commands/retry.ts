import { Context, Effect, Layer } from "effect"
import { AfterCall } from "effect-duplex/stores"
import { agentServices } from "#server/agentServices"
import { loadAgent } from "../agent.ts"
import { conclude } from "../outcome.ts"
import { loadPrices } from "../reports.ts"
import { openExisting } from "../store.ts"
import { refuse } from "../terminal.ts"
import type { Given } from "../usage.ts"

export const retry = Effect.fnUntraced(function* (given: Given<"retry">) {
  const { afterCall, layer = Layer.empty, redact } = yield* loadAgent(given.agent)
  if (afterCall === undefined) return yield* refuse(`${given.agent} has no afterCall`)
  const prices = yield* loadPrices(given.prices)
  const store = yield* openExisting(given.store, redact)
  const own = Layer.provideMerge(layer, Layer.merge(agentServices({ layer }), store.harness))
  const context = Context.merge(yield* Layer.build(own), store.services)
  const retried = AfterCall.retry({ ...afterCall, prices }, given.ids.length > 0 ? given.ids : undefined)
  yield* conclude(yield* Effect.provideContext(retried, context), "Done")
})
