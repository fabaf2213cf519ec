import { Context, Effect, Layer, Stream } from "effect"
import { EventStore, Harness } from "effect-duplex"
import { MemoryStore } from "effect-duplex/stores"
import { FakeProvider } from "effect-duplex/testkit"

/** Gives what starts one more process on the same store. `around` changes how that process sees the store. */
export const fleet = Effect.gen(function* () {
  const store = Context.get(yield* Layer.build(Layer.fresh(MemoryStore.layer)), EventStore)
  const boot = Effect.fnUntraced(function* (options?, { around = (own) => own, fake } = {}) {
    const harness = Layer.provide(Harness.layer(options), Layer.succeed(EventStore, around(store)))
    const services = yield* Layer.build(Layer.merge(FakeProvider.layer(fake), harness))
    return {
      services,
      harness: Context.get(services, Harness),
      model: Context.get(services, FakeProvider).latest,
      run: Effect.provideContext(services)
    }
  })
  return { boot, read: Stream.runCollect(store.read("a")) }
})
