import { Context, Effect, Layer } from "effect"
import { AfterCall } from "effect-duplex/stores"
import { loadAgent } from "../agent.ts"
import { conclude } from "../outcome.ts"
import { loadPrices } from "../reports.ts"
import { openExisting } from "../store.ts"
import { CommandError } from "../terminal.ts"
import type { Given } from "../usage.ts"

export const retry = Effect.fnUntraced(function* (given: Given<"retry">) {
  const { afterCall, redact, services } = yield* loadAgent(given.agent)
  if (afterCall === undefined) return yield* new CommandError({ message: `${given.agent} has no afterCall` })
  const prices = yield* loadPrices(given.prices)
  const store = yield* openExisting(given.store, redact)
  const context = Context.mergeAll(yield* services, yield* Layer.build(store.harness), store.services)
  const retried = AfterCall.retry({ ...afterCall, prices }, given.ids.length > 0 ? given.ids : undefined)
  yield* conclude(yield* Effect.provideContext(retried, context), "Done")
})
