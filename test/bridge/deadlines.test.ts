import { describe, expect, it } from "@effect/vitest"
import { Context, Effect, Fiber, Stream } from "effect"
import { Harness, Session } from "effect-duplex"
import { bridged, passInSteps } from "../support/bridge.ts"
import { logged, pass, settle } from "../support/harness.ts"
import { wireAlone } from "./twilioWire.ts"

const text = { type: "text", text: "Hi" }
const stop = { type: "stop" }
const neverReady = { fake: { autoReady: false } }
const slowToTakeText = { fake: { onCommand: ({ type }) => (type === "message" ? Effect.sleep(9000) : Effect.void) } }

describe("a stop", () => {
  it.effect.each([
    ["text that waits for the provider to be ready", {}, neverReady],
    ["text that the provider is slow to take", {}, slowToTakeText],
    ["a start-up", { start: () => Effect.never }, {}],
    [
      "a start-up that will not stop",
      { start: () => Effect.uninterruptible(Effect.sleep(1500)).pipe(Effect.forever) },
      {}
    ]
  ])("waits only a second for %s", ([, options, rigOptions]) =>
    Effect.gen(function* () {
      const client = yield* (yield* bridged(options, rigOptions)).open()
      yield* Effect.andThen(client.send(text, text, stop), passInSteps(1000))
      expect(client.closedWith).toEqual([1000, "client_stopped"])
      yield* pass(1000)
    })
  )

  it.effect("comes after the text before it, if that is quick", () =>
    Effect.gen(function* () {
      const { open, sessions } = yield* bridged({}, { fake: { onConnect: () => Effect.sleep(300) } })
      const client = yield* open()
      yield* Effect.andThen(client.send(text, stop, text), passInSteps(400))
      expect([client.closedWith[1], (yield* logged(sessions[0], "message")).length]).toEqual(["client_stopped", 1])
    })
  )

  it.effect("ends a resumable call whose socket closes right after it", () =>
    Effect.gen(function* () {
      const { open, sessions } = yield* bridged({}, neverReady)
      const client = yield* open({ type: "start", resumable: true })
      yield* Effect.all([client.until("started"), client.send(text, stop), client.drop, pass(0)])
      expect(yield* logged(sessions[0], "session.ended")).toMatchObject([{ reason: "client_stopped" }])
    })
  )

  it.effect("from Twilio does not wait for a start-up", () =>
    Effect.gen(function* () {
      const { open } = yield* bridged({ start: () => Effect.never }, {}, wireAlone)
      const client = yield* open({ event: "start", start: { streamSid: "MZ1" } })
      yield* Effect.andThen(client.send({ event: "stop" }), pass(1000))
      expect(client.closedWith).toEqual([1000, "client_stopped"])
    })
  )
})

it.effect("a playout report is not held behind a slow text", () =>
  Effect.gen(function* () {
    const { fake, open, sessions } = yield* bridged({}, slowToTakeText)
    const client = yield* open()
    yield* (yield* fake.latest).speak("a", 100)
    yield* client.send(text, { type: "playout", streamId: "a", playedThroughSample: 2400 })
    expect(yield* logged(sessions[0], "playout")).toHaveLength(1)
  })
)

describe.each([
  { reason: "client_stopped", end: ({ client }) => client.send(stop) },
  { reason: "hung_up", end: ({ sessions }) => sessions[0].hangUp() },
  { reason: "session_suspended", end: ({ services }) => Context.get(services, Harness).drain(0) }
])("a client learns of $reason", ({ end, reason }) => {
  const slowly = Effect.sleep(60_000)
  const withSlowEvents = (session) => ({ ...session, events: () => Stream.drain(Stream.fromEffect(slowly)) })

  it.effect.each([
    [
      "at once behind the host's finalizer",
      0,
      {
        start: () =>
          Effect.tap(
            Session.start(),
            Effect.addFinalizer(() => slowly)
          )
      }
    ],
    [
      "in five seconds behind events that are slow to read",
      5000,
      { start: () => Effect.map(Session.start(), withSlowEvents) }
    ],
    ["at once behind a hook that is slow to stop", 0, { onStarted: () => Effect.uninterruptible(slowly) }]
  ])("%s", ([, ms, options]) =>
    Effect.gen(function* () {
      const { open, services } = yield* bridged(options)
      const client = yield* open()
      const sessions = yield* Context.get(services, Harness).sessions
      yield* Effect.all([end({ client, services, sessions }), pass(ms), settle])
      const { closedWith } = client
      yield* Effect.andThen(pass(60_000), Fiber.join(client.served))
      expect(closedWith?.[1]).toBe(reason)
    })
  )
})
