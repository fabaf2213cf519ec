import { Context, Effect, Exit, Layer, Scope, Stream } from "effect"
import { EventStore, Harness, Tool } from "effect-duplex"
import { Pcm } from "effect-duplex/audio"
import { Phone } from "effect-duplex/phone"
import { MemoryStore } from "effect-duplex/stores"
import { advanceUntilDone, FakeCarrier, FakeProvider } from "effect-duplex/testkit"
import { pass, settle } from "./harness.ts"

/** Moves the clock a frame at a time. */
export const wait = (ms) => Effect.replicateEffect(pass(20), ms / 20, { discard: true })

export const done = (effect) => Effect.tap(advanceUntilDone(effect, 20), settle)

export const heardMs = (caller) => Effect.map(caller.heard, (clip) => Pcm.durationMs(clip.data.length, clip))

export const tool = (name, handler, settings) => Tool.make(name, { description: name, handler, ...settings })

/** A fake carrier and a store, with one node on them. `addNode` starts another, which gets the streams from then on. */
export const exchange = Effect.fnUntraced(function* (options = {}, { carrier, services = Layer.empty, store } = {}) {
  const shared = yield* Layer.build(Layer.mergeAll(FakeCarrier.layer(carrier), store ?? MemoryStore.layer, services))
  const inner = Context.get(shared, EventStore)
  const errors = []

  const addNode = Effect.fnUntraced(function* (changes = {}, { fake, harness } = {}) {
    const scope = yield* Scope.fork(yield* Effect.scope)
    let isDead = false
    // A dead node writes nothing, and asks nothing of the carrier, as its sessions end over the store.
    const mortal = (writer) => ({
      ...writer,
      append: (batch) => Effect.suspend(() => (isDead ? Effect.die("dead") : writer.append(batch)))
    })
    const own = Layer.succeed(EventStore, {
      ...inner,
      create: (id) => Effect.map(inner.create(id), mortal),
      takeOver: (id) => Effect.map(inner.takeOver(id), mortal)
    })
    const onError = (error) => Effect.sync(() => errors.push(error))
    const layer = Phone.layer({
      agent: {},
      allow: ["+1555*"],
      onStarted: () => Effect.void,
      onError,
      ...options,
      ...changes
    }).pipe(Layer.provideMerge(Layer.merge(Layer.provide(Harness.layer(harness), own), FakeProvider.layer(fake))))
    const built = yield* Effect.provideContext(Layer.buildWithScope(Layer.fresh(layer), scope), shared)
    const provider = Context.get(built, FakeProvider)
    const model = () => provider.connections.at(-1)
    const stop = done(Scope.close(scope, Exit.void))
    return {
      phone: Context.get(built, Phone),
      harness: Context.get(built, Harness),
      provider,
      model,
      sent: (type) => model().commands.filter((command) => command.type === type),
      request: (name, args = {}, callId = "c1") =>
        Effect.andThen(
          Effect.suspend(() => model().emit({ type: "tool.requested", call: { callId, name, arguments: args } })),
          wait(20)
        ),
      stop,
      kill: Effect.andThen(
        Effect.sync(() => (isDead = true)),
        stop
      )
    }
  })

  const fake = Context.get(shared, FakeCarrier)
  const log = (id, pattern = "") =>
    Effect.map(Stream.runCollect(inner.read(id)), (events) =>
      events.filter((event) => new RegExp(`^(${pattern})`).test(event.type))
    )
  const ring = (call) => Effect.tap(done(fake.ring(call)), wait(100))
  return { ...(yield* addNode()), addNode, errors, fake, log, ring, requests: fake.requests }
})
