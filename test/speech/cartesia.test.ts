import { expect, it } from "@effect/vitest"
import { Effect, Fiber, Stream } from "effect"
import { Cartesia } from "effect-duplex/speech"
import { FakeSocket } from "effect-duplex/testkit"
import { TestClock } from "effect/testing"
import { apiKey, bytesOf, failure, key, open, settle } from "./engines.ts"
import { cartesia } from "./frames.ts"

const { cancel, chunk, done, error } = cartesia
const lastSent = (peer) => JSON.parse(peer.sent.at(-1))

const call = Effect.map(open(Cartesia.layer({ apiKey }), FakeSocket.layer), ({ peers, speak }) => ({
  peers,
  speak,
  /** Starts on a text. `clips` waits for all its audio. */
  start: Effect.gen(function* () {
    const fiber = yield* Effect.forkScoped(Stream.runCollect(speak("Hello.")))
    yield* settle
    const peer = peers.at(-1)
    return { peer, id: lastSent(peer).context_id, clips: Fiber.join(fiber), interrupt: Fiber.interrupt(fiber) }
  })
}))

const worksAgain = Effect.fnUntraced(function* ({ peers, start }, { late = [], sockets }) {
  const { clips, id, peer } = yield* start
  yield* peer.push(...late, chunk(id, [7, 8]), done(id))
  expect([bytesOf(yield* clips), peers.length]).toEqual([[7, 8], sockets])
})

it.effect("gives whole samples at 24 kHz until the text is done, and keeps the socket", () =>
  Effect.gen(function* () {
    const speaker = yield* call
    const { clips, id, peer } = yield* speaker.start
    yield* peer.push(chunk(id, [1, 2, 3]), "not JSON", { type: "timestamps", context_id: id }, chunk(id, [4]), done(id))
    const heard = (yield* clips).map(({ channels, data, sampleRate }) => `${sampleRate} ${channels} ${data.join()}`)
    expect([heard, peer.sent.length]).toEqual([["24000 1 1,2", "24000 1 3,4"], 1])
    yield* worksAgain(speaker, { sockets: 1 })
  })
)

it.effect("cancels an interrupted text, whose late frames do not reach the next", () =>
  Effect.gen(function* () {
    const speaker = yield* call
    const { id, interrupt, peer } = yield* speaker.start
    yield* peer.push(chunk(id, [1, 2, 3]))
    yield* interrupt
    expect(lastSent(peer)).toEqual(cancel(id))
    yield* worksAgain(speaker, { sockets: 1, late: [chunk(id, [4, 5]), error(id, 400, "Cancelled"), done(id)] })
  })
)

it.effect("gives up a socket that stayed silent for a second before an interruption", () =>
  Effect.gen(function* () {
    const speaker = yield* call
    const { interrupt, peer } = yield* speaker.start
    yield* peer.stall
    yield* TestClock.adjust("1 second")
    yield* interrupt
    yield* worksAgain(speaker, { sockets: 2 })
  })
)

it.effect("opens another socket after an idle close", () =>
  Effect.gen(function* () {
    const speaker = yield* call
    yield* speaker.peers[0].close(1000, "idle")
    yield* worksAgain(speaker, { sockets: 2 })
  })
)

const nineMiB = new Uint8Array(9 * 1024 * 1024)

for (const [cause, frames, reason, code] of [
  ["a bad request", (id) => [error(id, 400, `No voice for ${key}`, "voice_not_found")], "Refused", "voice_not_found"],
  ["a spent quota", (id) => [error(id, 429, "Pay up", "quota_exceeded")], "Refused", "quota_exceeded"],
  ["a rate limit", (id) => [error(id, 429, "Slow down")], "ConnectFailed", "http_429"],
  ["an error that names no text", () => [error(undefined, 500, "Oops")], "ConnectFailed", "http_500"],
  ["audio that is not base64", (id) => [{ ...chunk(id, []), data: "?" }], "Closed", "malformed_frame"],
  ["over 16 MiB of audio", (id) => [chunk(id, nineMiB), chunk(id, nineMiB)], "Closed", "response_too_large"],
  ["too many unread chunks", (id) => Array(8193).fill(chunk(id, [1, 2])), "Closed", "response_too_large"]
]) {
  it.effect(`fails on ${cause}, and works again`, () =>
    Effect.gen(function* () {
      const speaker = yield* call
      const { clips, id, peer } = yield* speaker.start
      yield* peer.push(...frames(id), done(id))
      expect(yield* failure(clips)).toMatchObject({ reason, code })
      yield* worksAgain(speaker, { sockets: 1 })
    })
  )
}

it.effect("fails when the socket closes during a text, and works again", () =>
  Effect.gen(function* () {
    const speaker = yield* call
    const { clips, peer } = yield* speaker.start
    yield* peer.close(1011, `Bye ${key}`)
    expect(yield* failure(clips)).toMatchObject({ reason: "Closed", code: "close_1011" })
    yield* worksAgain(speaker, { sockets: 2 })
  })
)

it.effect("does not send a text with no words", () =>
  Effect.gen(function* () {
    const { peers, speak } = yield* call
    expect([yield* Stream.runCollect(speak("...")), peers[0].sent]).toEqual([[], []])
  })
)
