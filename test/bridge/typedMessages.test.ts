import { expect, it } from "@effect/vitest"
import { Context, Effect, Layer } from "effect"
import { EventStore, Harness, Session } from "effect-duplex"
import { Bridge } from "effect-duplex/bridge"
import { FakeProvider } from "effect-duplex/testkit"
import { bridged, connect, passInSteps } from "../support/bridge.ts"

const text = (id, words = `Message ${id}`) => ({ type: "text", text: words, id })
const ids = (frames) => frames.map(({ id }) => id)

it.effect("a ping is answered with the frame limit, also before the start", () =>
  Effect.gen(function* () {
    const client = yield* connect((yield* bridged({ limits: { maxFrameBytes: 5000 } })).server)
    yield* client.send({ type: "ping" })
    expect(client.frames).toEqual([{ type: "pong", maxFrameBytes: 5000 }])
  })
)

it.effect("a message gets its receipt only once the store has it, whatever the client may see", () =>
  Effect.gen(function* () {
    const { open, store } = yield* bridged({ visibility: () => undefined })
    const client = yield* open()
    yield* store.appends.close
    yield* Effect.andThen(client.send(text(1), { type: "text", text: "No id" }), passInSteps(500))
    expect(client.of("receipt")).toEqual([])
    yield* Effect.andThen(store.appends.open, passInSteps(500))
    expect(ids(client.of("receipt"))).toEqual([1])
  })
)

it.effect("a refused message is named, and is not mistaken for a delivered one when it comes again", () =>
  Effect.gen(function* () {
    const client = yield* (yield* bridged()).open()
    yield* Effect.andThen(client.send(text(1, " "), text(2), text(1, " ")), passInSteps(500))
    expect(client.of("error")).toEqual(Array(2).fill({ type: "error", id: 1, message: "A message cannot be blank" }))
    expect([ids(client.of("receipt")), client.closedWith]).toEqual([[2], undefined])
  })
)

it.effect.each(["the same node", "another"])("a message that is sent again to %s counts once", (where) =>
  Effect.gen(function* () {
    const { open, server, services, store, stored } = yield* bridged()
    const first = yield* open({ type: "start", resumable: true })
    const { resumeToken, sessionId } = yield* first.until("started")
    const afterSequence = first.events().at(-1)?.sequence
    yield* Effect.all([first.send(text(1)), passInSteps(500), first.drop])
    const another = Effect.gen(function* () {
      yield* Context.get(services, Harness).drain(0)
      const node = Layer.provide(Harness.layer(), Layer.succeed(EventStore, store.inner))
      const bridge = Bridge.make({ start: () => Session.start(), resume: (id) => Session.resume(id) })
      return yield* Effect.provideContext(bridge, yield* Layer.build(Layer.merge(node, FakeProvider.layer())))
    })

    const second = yield* connect(where === "another" ? yield* another : server)
    yield* second.send({ type: "resume", sessionId, resumeToken, afterSequence }, text(1), text(2))
    yield* Effect.andThen(second.until("started"), passInSteps(500))
    const messages = (yield* stored(sessionId)).filter(({ type }) => type === "message.input")
    expect(ids(second.of("receipt"))).toEqual([1, 2])
    expect(messages.map((message) => message.text)).toEqual(["Message 1", "Message 2"])
  })
)

it.effect("a client that has pinged keeps hearing from us while it sends nothing, and no other does", () =>
  Effect.gen(function* () {
    const { open } = yield* bridged()
    const [pinging, silent] = [yield* open(), yield* open()]
    yield* Effect.andThen(pinging.send({ type: "ping" }), passInSteps(6500))
    expect([pinging.of("pong").length, silent.of("pong").length]).toEqual([3, 0])
  })
)

it.effect("a client whose pings are answered gets no other pongs", () =>
  Effect.gen(function* () {
    const client = yield* (yield* bridged()).open()
    yield* Effect.replicateEffect(Effect.andThen(client.send({ type: "ping" }), passInSteps(1000)), 7)
    expect(client.of("pong")).toHaveLength(7)
  })
)

it.effect("a client's playout reports are logged in the order that they came", () =>
  Effect.gen(function* () {
    const { open, sessions } = yield* bridged()
    const client = yield* open()
    const at = (playedThroughSample) => ({ type: "playout", streamId: "a", playedThroughSample, playing: true })
    const range = { type: "playout.range", streamId: "a", startSample: 1, endSample: 2, status: "played" }
    yield* client.send(at(1), range, at(3))
    const reports = (yield* sessions[0].history()).filter(({ streamId }) => streamId === "a")
    expect(reports).toMatchObject([
      { playedThroughSample: 1, playing: true },
      { endSample: 2 },
      { playedThroughSample: 3 }
    ])
  })
)

it.effect("a message that is in the log reaches the model, though its client drops meanwhile", () =>
  Effect.gen(function* () {
    const taken = []
    const onCommand = ({ text: words }) => Effect.map(Effect.sleep(600), () => taken.push(words))
    const client = yield* (yield* bridged({}, { fake: { onCommand } })).open({ type: "start", resumable: true })
    yield* Effect.all([client.until("started"), client.send(text(1)), passInSteps(200), client.drop, passInSteps(1000)])
    expect(taken).toEqual(["Message 1"])
  })
)
