import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { bridged } from "../support/bridge.ts"
import { pass } from "../support/harness.ts"
import { wireAlone } from "./twilioWire.ts"

const text = (bytes) => ({ type: "text", text: "é".repeat(bytes / 2) })
const starting = { start: () => Effect.never }

it.effect.each([
  ["a start-up", starting, {}],
  ["the provider", {}, { fake: { autoReady: false } }]
])("text that waits for %s is refused past 8 MiB", ([, options, rigOptions]) =>
  Effect.gen(function* () {
    const client = yield* (yield* bridged(options, rigOptions)).open()
    yield* client.send(...Array(8).fill(text(1e6)))
    expect(client.closedWith).toBeUndefined()
    yield* Effect.andThen(client.send(text(1e6)), pass(0))
    expect(client.frames.slice(-2)).toEqual([
      { type: "error", message: "At most 8388608 bytes may wait for the session" },
      { type: "closed", reason: "rate_exceeded" }
    ])
  })
)

it.effect("empty audio frames count towards what may wait", () =>
  Effect.gen(function* () {
    const client = yield* (yield* bridged({ ...starting, limits: { maxWaitingBytes: 10_000 } })).open()
    yield* client.send(...Array(100).fill(new Uint8Array()))
    expect(client.closedWith).toEqual([1008, "rate_exceeded"])
  })
)

it.effect("what the session has taken no longer counts, and one message alone always fits", () =>
  Effect.gen(function* () {
    const { fake, open } = yield* bridged(
      { limits: { maxWaitingBytes: 10_000 } },
      { fake: { onConnect: () => Effect.sleep(100) } }
    )
    const client = yield* open()
    yield* Effect.andThen(client.send(new Uint8Array(9000)), pass(100))
    for (const bytes of [9000, 9000, 20_000]) yield* client.send(text(bytes))
    expect([client.closedWith, (yield* fake.latest).commands.length]).toEqual([undefined, 3])
  })
)

it.effect("a key press is checked before it waits", () =>
  Effect.gen(function* () {
    const { errors, open } = yield* bridged(starting, {}, wireAlone)
    const client = yield* open({ event: "start", start: { streamSid: "MZ1" } })
    yield* client.send({ event: "dtmf", dtmf: { digit: "5".repeat(1e6) } })
    expect(errors).toHaveLength(1)
  })
)

it.effect("errors do not pile up behind a slow onError", () =>
  Effect.gen(function* () {
    let runs = 0
    const { open } = yield* bridged({ onError: () => (runs++, Effect.sleep(1000)) }, {}, wireAlone)
    const client = yield* open("{")
    yield* client.send(...Array(257).fill("{"))
    expect(runs).toBe(256)
    yield* Effect.andThen(pass(1000), client.send("{"))
    expect(runs).toBe(257)
  })
)
