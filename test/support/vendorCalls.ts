import { Context, Effect, Layer, Stream } from "effect"
import { EventStore, Harness } from "effect-duplex"
import { Fold, Report } from "effect-duplex/history"
import { MemoryStore } from "effect-duplex/stores"
import { Simulator } from "effect-duplex/testkit"
import { pass } from "./harness.ts"

/** Moves the clock in steps, so that each timer's work is done before the next is due. */
export const elapse = (ms) => Effect.replicateEffect(pass(100), Math.ceil(ms / 100), { discard: true })

/** A simulated OpenAI and a store, and what starts one more process that uses both. */
export const vendor = Effect.fnUntraced(function* (turns = [], options = {}) {
  const shared = yield* Layer.build(
    Layer.merge(Simulator.layerProvider({ scenario: { turns }, ...options }), Layer.fresh(MemoryStore.layer))
  )
  const simulator = Context.get(shared, Simulator)
  const log = (id) => Stream.runCollect(Context.get(shared, EventStore).read(id))
  const boot = Effect.fnUntraced(function* (harnessOptions?) {
    const own = yield* Effect.provideContext(Layer.build(Layer.fresh(Harness.layer(harnessOptions))), shared)
    const services = Context.merge(shared, own)
    return { services, harness: Context.get(own, Harness), run: Effect.provideContext(services) }
  })
  return {
    simulator,
    boot,
    log,
    report: (id) => Effect.map(log(id), (events) => Fold.over(Report.make, events)),
    received: (type) => Effect.map(simulator.received, (frames) => frames.filter((frame) => frame.type === type))
  }
})

export const speak = (caller, ms = 400) => Effect.all([caller.speak(ms), elapse(ms + 600)], { concurrency: 2 })
