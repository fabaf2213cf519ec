// A phone's base64 goes on to a vendor that takes G.711, unless its audio had to change.
import { expect, it } from "@effect/vitest"
import { Effect, Layer } from "effect"
import { VoiceProvider } from "effect-duplex"
import { G711 } from "effect-duplex/audio"
import { FakeProvider, tone } from "effect-duplex/testkit"
import { bridged } from "../support/bridge.ts"
import { base64 } from "../support/realtime.ts"
import { wireAlone } from "./twilioWire.ts"

const media = (payload) => ({ event: "media", media: { track: "inbound", payload } })
const frameOf = (code) => base64(new Uint8Array(160).fill(code))

const phoneCalls = Effect.gen(function* () {
  const sent = []
  const fake = yield* Effect.provide(VoiceProvider, FakeProvider.layer())
  const connect = (...given) =>
    Effect.map(fake.connect(...given), (connection) => ({
      ...connection,
      g711: "mulaw",
      sendAudio: (_, text) => sent.push(text)
    }))
  const provider = Layer.succeed(VoiceProvider, { ...fake, connect })
  const made = yield* bridged({ session: { g711: "mulaw" } }, { provider }, wireAlone)
  return { ...made, sent, ring: made.open({ event: "start", start: { streamSid: "MZ1" } }) }
})

it.effect("the vendor and the log get each caller's own frames, of any size", () =>
  Effect.gen(function* () {
    const { ring, sent, sessions } = yield* phoneCalls
    const [first, second] = [yield* ring, yield* ring]
    const short = base64(G711.encode("mulaw", tone(1)))
    yield* first.send(media(frameOf(1)))
    yield* second.send(media(frameOf(2)))
    yield* first.send(media(frameOf(3)), media(short))

    expect(sent).toEqual([frameOf(1), frameOf(2), frameOf(3), short])
    const stored = (yield* sessions[0].history({ pcm: true })).flatMap(({ chunk }) => (chunk ? [chunk.data] : []))
    const said = [frameOf(1), frameOf(3), short].map((text) => G711.decode("mulaw", Buffer.from(text, "base64")))
    expect(base64(Buffer.concat(stored))).toBe(base64(Buffer.concat(said)))
  })
)

it.effect("a muted caller's frame is not passed on", () =>
  Effect.gen(function* () {
    const { ring, sent, sessions } = yield* phoneCalls
    const client = yield* ring
    sessions[0].control.muteCaller(Infinity)
    yield* client.send(media(frameOf(1)))
    expect(sent).toEqual([frameOf(0xff)])
  })
)

it.effect.each(['"', "\\", "-", " ", "=", "Ł"])("a frame with %j in its base64 reaches no vendor", (character) =>
  Effect.gen(function* () {
    const { errors, ring, sent } = yield* phoneCalls
    yield* (yield* ring).send(media(frameOf(1).slice(0, 100) + character + frameOf(1).slice(101)))
    expect([sent, errors.map(({ message }) => message)]).toEqual([[], [expect.stringContaining("not base64")]])
  })
)
