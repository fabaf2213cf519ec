// A transport that plays the audio on the server, as WebRTC does, loses its queue with its connection.
import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { bridged, connect, passInSteps } from "../support/bridge.ts"
import { logged } from "../support/harness.ts"

const second = 24_000

const begin = Effect.fnUntraced(function* (traits = { playsAudio: true }) {
  const { fake, server, sessions } = yield* bridged()
  const client = yield* connect(server, undefined, traits)
  yield* client.send({ type: "start", resumable: true })
  const { resumeToken, sessionId } = yield* client.until("started")
  const model = yield* fake.latest
  const speak = (streamId, seconds) => Effect.andThen(model.speak(streamId, seconds * 1000), passInSteps(100))
  yield* Effect.all([speak("a", 2), speak("a", 2), speak("b", 1)])
  const [{ streamId }] = client.of("audio")
  /** What the next connection is given, as [first sample, samples] of each chunk. */
  const comeBack = Effect.gen(function* () {
    const next = yield* connect(server, undefined, traits)
    yield* next.send({ type: "resume", sessionId, resumeToken })
    yield* Effect.andThen(next.until("started"), passInSteps(100))
    return next.of("audio").map(({ pcm, startSample }) => [startSample / second, pcm.length / 2 / second])
  })
  const played = (seconds) => ({ type: "playout", streamId, playedThroughSample: seconds * second })
  return { client, comeBack, model, played, session: sessions[0], speak }
})

it.effect("the next connection plays on from the last report, and so does the one after", () =>
  Effect.gen(function* () {
    const { client, comeBack, played } = yield* begin()
    yield* Effect.andThen(client.send(played(1), played(2.5)), client.drop)
    const rest = [
      [2.5, 1.5],
      [0, 1]
    ]
    expect([yield* comeBack, yield* comeBack]).toEqual([rest, rest])
  })
)

it.effect("what was played after a client's last ping is played again", () =>
  Effect.gen(function* () {
    const { client, comeBack, played } = yield* begin()
    yield* client.send({ type: "ping" }, played(1), { type: "ping" }, played(4))
    expect((yield* comeBack)[0]).toEqual([1, 1])
  })
)

it.effect("a barge-in on what is played again is cut where the caller had got to", () =>
  Effect.gen(function* () {
    const { client, comeBack, played, session } = yield* begin()
    yield* client.send({ type: "ping" }, played(1), { type: "ping" }, played(4), { ...played(1), streamId: "b" })
    yield* Effect.all([passInSteps(6000), comeBack, session.interrupt, passInSteps(100)])
    expect(yield* logged(session, "audio.interrupted")).toMatchObject([
      { streamId: "a", heardThroughSample: second },
      { streamId: "b", heardThroughSample: 0 }
    ])
  })
)

it.effect("speech that was interrupted is not played again", () =>
  Effect.gen(function* () {
    const { client, comeBack, model } = yield* begin()
    yield* Effect.andThen(model.emit({ type: "audio.interrupted", streamId: "a" }), passInSteps(100))
    expect([client.of("interrupt").length, yield* comeBack]).toEqual([1, [[0, 1]]])
  })
)

it.effect("a browser on a socket has its own queue, and gets nothing twice", () =>
  Effect.gen(function* () {
    expect(yield* (yield* begin({})).comeBack).toEqual([])
  })
)

it.effect("a client that never hears anything cannot make us keep more than the limit", () =>
  Effect.gen(function* () {
    const { client, speak } = yield* begin()
    yield* Effect.replicateEffect(speak("b", 20), 34)
    expect(client.closedWith).toBeUndefined()
    yield* speak("b", 20)
    expect(client.closedWith).toEqual([1008, "client_too_slow"])
  })
)
