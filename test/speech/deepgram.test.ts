import { expect, it } from "@effect/vitest"
import { Effect, Fiber, Layer, Stream } from "effect"
import { RealtimeSocket } from "effect-duplex"
import { Deepgram } from "effect-duplex/speech"
import { FakeSocket } from "effect-duplex/testkit"
import { TestClock } from "effect/testing"
import { apiKey, failure, key, open, seconds, settle } from "./engines.ts"
import { deepgram } from "./frames.ts"

const { results } = deepgram
const oneSecond = Stream.make(seconds(1))
const stillSpeaking = Stream.concat(oneSecond, Stream.never)

const call = Effect.map(open(Deepgram.layer({ apiKey }), FakeSocket.layer), ({ peers, recognize }) => ({
  peers,
  /** Starts on a piece. `texts` waits for all its recognitions. */
  start: Effect.fnUntraced(function* (audio = oneSecond) {
    const fiber = yield* Effect.forkScoped(Stream.runCollect(Stream.map(recognize(audio), ({ text }) => text)))
    yield* settle
    return { peer: peers.at(-1), texts: Fiber.join(fiber), interrupt: Fiber.interrupt(fiber) }
  })
}))

const sentBy = (peer) => peer.sent.map((frame) => JSON.parse(frame))

const worksOnANewSocket = Effect.fnUntraced(function* ({ peers, start }) {
  const { peer, texts } = yield* start()
  yield* peers[0].push(results("late", 0, 1, "finalize"))
  yield* peer.push(results("Again.", 0, 1, "finalize"))
  expect([yield* texts, peers.length]).toEqual([["Again."], 2])
})

it.effect("gives the words so far, and ends with the answer to Finalize", () =>
  Effect.gen(function* () {
    const { peer, texts } = yield* (yield* call).start()
    expect(sentBy(peer)).toEqual([deepgram.finalize])
    yield* peer.push(results("to", 0, 0.3, "interim"), "not JSON", { type: "SpeechStarted" })
    yield* peer.push(results("Two", 0, 0.4, "final"), results("", 0.4, 0.5, "interim"))
    yield* peer.push(results("seeds", 0.4, 0.8, "interim"), results("seats.", 0.4, 0.9, "finalize"))
    expect(yield* texts).toEqual(["to", "Two", "Two seeds", "Two seats."])
  })
)

it.effect("sends audio as it comes, in whole samples and never as an empty frame", () =>
  Effect.gen(function* () {
    const parts = [[1], [], [2, 3, 4, 5], [6]].map((bytes) => Uint8Array.from(bytes))
    const { peer } = yield* (yield* call).start(Stream.concat(Stream.fromIterable(parts), Stream.never))
    expect([peer.sentBinary.map((frame) => frame.join()), peer.sent]).toEqual([["1,2,3,4", "5,6"], []])
  })
)

it.effect("keeps the socket for the next piece, which a late result of the last one does not reach", () =>
  Effect.gen(function* () {
    const { peers, start } = yield* call
    const first = yield* start()
    yield* first.peer.push(results("One.", 0, 1, "final"))
    expect(yield* first.texts).toEqual(["One."])
    const second = yield* start()
    yield* second.peer.push(results("late", 0, 1, "finalize"), results("Two.", 1, 2, "finalize"))
    expect([yield* second.texts, peers.length]).toEqual([["Two."], 1])
  })
)

it.effect("gives nothing for a piece with no audio or no words", () =>
  Effect.gen(function* () {
    const { start } = yield* call
    expect(yield* (yield* start(Stream.empty)).texts).toEqual([])
    const { peer, texts } = yield* start()
    yield* peer.push(results("", 0, 1, "finalize"))
    expect(yield* texts).toEqual([])
  })
)

for (const [ending, end] of [
  ["its summary", (peer) => peer.push(deepgram.metadata)],
  ["a normal close", (peer) => peer.close(1000)]
]) {
  it.effect(`closes the stream when Finalize has no answer in 500 ms, and ends with ${ending}`, () =>
    Effect.gen(function* () {
      const recognizer = yield* call
      const { peer, texts } = yield* recognizer.start()
      yield* TestClock.adjust(499)
      expect(sentBy(peer)).toEqual([deepgram.finalize])
      yield* TestClock.adjust(1)
      expect(sentBy(peer)).toEqual([deepgram.finalize, deepgram.closeStream])
      yield* peer.push(results("Slow.", 0, 0.8, "final"))
      yield* end(peer)
      expect(yield* texts).toEqual(["Slow."])
      yield* worksOnANewSocket(recognizer)
    })
  )
}

it.effect("keeps an idle socket alive, and opens another if it closes anyway", () =>
  Effect.gen(function* () {
    const recognizer = yield* call
    yield* TestClock.adjust("9 seconds")
    expect(sentBy(recognizer.peers[0])).toEqual([deepgram.keepAlive, deepgram.keepAlive])
    yield* recognizer.peers[0].close(1011, "idle")
    yield* worksOnANewSocket(recognizer)
  })
)

it.effect("drops the socket of an interrupted piece, so that its words do not reach the next", () =>
  Effect.gen(function* () {
    const recognizer = yield* call
    const { interrupt, peer } = yield* recognizer.start(stillSpeaking)
    yield* interrupt
    expect(peer.clientClose()).toBeDefined()
    yield* worksOnANewSocket(recognizer)
  })
)

for (const [cause, happen, reason, code] of [
  ["a close", (peer) => peer.close(1000, `Bye ${key}`), "Closed", "close_1000"],
  ["an error", (peer) => peer.push({ type: "Error", variant: "Busy", description: key }), "ConnectFailed", "Busy"]
]) {
  it.effect(`fails on ${cause} during a piece, and works again`, () =>
    Effect.gen(function* () {
      const recognizer = yield* call
      const { peer, texts } = yield* recognizer.start(stillSpeaking)
      yield* happen(peer)
      expect(yield* failure(texts)).toEqual({ reason, code, message: expect.stringContaining("<redacted>") })
      yield* worksOnANewSocket(recognizer)
    })
  )
}

it.effect("keeps 16 KiB of text, and a slow reader still gets the last recognition", () =>
  Effect.gen(function* () {
    const { peer, texts } = yield* (yield* call).start()
    const guesses = Array.from({ length: 100 }, (_, at) => results(String(at), 0, 0.5, "interim"))
    yield* peer.push(...guesses, results("x".repeat(20_000), 0, 1, "finalize"))
    expect((yield* texts).at(-1)).toHaveLength(16 * 1024)
  })
)

it.effect("is Unsupported on a socket that cannot send binary frames, and lets that socket go", () =>
  Effect.gen(function* () {
    const socket = { send() {}, close() {}, terminate() {} }
    let released = false
    const connect = () => Effect.acquireRelease(Effect.succeed(socket), () => Effect.sync(() => (released = true)))
    const textOnly = Layer.succeed(RealtimeSocket, { connect })
    const error = yield* failure(open(Deepgram.layer({ apiKey }), textOnly))
    expect(error).toMatchObject({ reason: "Unsupported", code: "no_binary_frames" })
    expect(released).toBe(true)
  })
)
