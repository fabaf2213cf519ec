import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { tone } from "effect-duplex/testkit"
import { bridged, connect } from "../support/bridge.ts"
import { logged, pass, silence } from "../support/harness.ts"

const caller = Effect.fnUntraced(function* (fake) {
  const made = yield* bridged({}, { fake })
  const client = yield* made.open({ type: "start" })
  const model = yield* made.fake.latest
  const send = (frame, count = 1) => Effect.replicateEffect(Effect.andThen(client.send(frame), pass(20)), count)
  return { client, model, send, session: made.sessions[0], sizes: () => model.audio.map(({ length }) => length / 48) }
})

const frames = (count) => Array(count).fill(20)

it.effect("a long silence goes to the model twenty frames at a time, and the first sound at once", () =>
  Effect.gen(function* () {
    const { model, send, sizes } = yield* caller()
    yield* Effect.all([send(silence(20), 122), send(tone(20)), send(silence(20))])
    expect(sizes()).toEqual([...frames(100), 400, 40, 20, 20])
    expect(model.audio.at(-2)).toEqual(tone(20))
  })
)

it.effect(
  "it is gathered after a second once the model has said that the speech is over, and not while it has not",
  () =>
    Effect.gen(function* () {
      const { model, send, sizes } = yield* caller()
      yield* Effect.all([model.emit({ type: "speech.started" }), send(tone(20)), send(silence(20), 25)])
      yield* Effect.all([model.emit({ type: "speech.stopped" }), send(silence(20), 50)])
      yield* Effect.all([model.emit({ type: "speech.started" }), send(tone(20)), send(silence(20), 120)])
      expect(sizes()).toEqual([...frames(51), 400, 100, ...frames(121)])
    })
)

it.effect("the socket is told when a long silence begins, and at the first sound", () =>
  Effect.gen(function* () {
    const told = []
    const client = yield* connect((yield* bridged()).server, undefined, { setSilent: (is) => told.push(is) })
    const send = (frame, count) => Effect.replicateEffect(Effect.andThen(client.send(frame), pass(20)), count)
    yield* Effect.all([client.send({ type: "start" }), send(silence(20), 100)])
    expect(told).toEqual([])
    yield* send(silence(20), 50)
    expect(told).toEqual([true])
    yield* send(tone(20), 1)
    expect(told).toEqual([true, false])
  })
)

it.effect.each(["stops", "drops"])("what is held is logged when the client %s", (how) =>
  Effect.gen(function* () {
    const { client, send, session } = yield* caller()
    yield* Effect.andThen(send(silence(20), 105), how === "stops" ? client.send({ type: "stop" }) : client.drop)
    const audio = yield* logged(session, "audio.input")
    expect(audio.reduce((ms, { chunk }) => ms + chunk.byteLength / 48, 0)).toBe(2100)
  })
)

it.effect("a continuous model gets every frame as it comes, so that none has to be made up", () =>
  Effect.gen(function* () {
    const { send, session } = yield* caller({ capabilities: { inputCadence: "continuous" } })
    yield* send(silence(20), 200)
    const late = (yield* logged(session, "audio.input")).filter(({ sessionTimeMs }) => sessionTimeMs > 1000)
    expect(late.filter(({ syntheticSilence }) => syntheticSilence)).toEqual([])
  })
)
