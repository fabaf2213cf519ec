import { Context, Effect, Layer, Stream } from "effect"
import { EventStore, Harness } from "effect-duplex"
import { MemoryStore, Redaction } from "effect-duplex/stores"
import { FakeProvider } from "effect-duplex/testkit"

export const card = "4929123456781234"

export const hideCards = Redaction.text((text) => text.replace(/\d(?:[ -]?\d){12,18}/g, "[card]"))

export const hideDigits = Redaction.text((text) => text.replace(/\d/g, "#"))

/** A harness with the fake provider, on a memory store behind `redact`. `stored` reads past the redaction. */
export const redacting = Effect.fnUntraced(function* (redact, wrap = (store) => store) {
  const plain = Context.get(yield* Layer.build(Layer.fresh(MemoryStore.layer)), EventStore)
  const store = Layer.provide(Redaction.layer(redact), Layer.succeed(EventStore, wrap(plain)))
  const services = yield* Layer.build(
    Layer.fresh(Layer.merge(FakeProvider.layer(), Layer.provideMerge(Harness.layer(), store)))
  )
  const run = Effect.provideContext(services)
  return {
    run,
    /** Runs on another harness, as after a crash. */
    runAnew: (effect) =>
      run(Effect.flatMap(Layer.build(Layer.fresh(Harness.layer())), (next) => Effect.provideContext(effect, next))),
    store: Context.get(services, EventStore),
    model: Context.get(services, FakeProvider).latest,
    stored: (sessionId = "a") => Stream.runCollect(plain.read(sessionId))
  }
})
