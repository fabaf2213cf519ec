import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { logged, pass } from "../support/harness.ts"
import { realtime, server } from "../support/realtime.ts"

const buffer = (what, response_id) => ({ type: `output_audio_buffer.${what}`, response_id })
const reply = (id, more?) => [server.created(id), server.said(id, `item_${id}`, "Words."), server.done(id, more)]

const attached = Effect.gen(function* () {
  const call = yield* realtime({ vendorCallId: "rtc_1" })
  yield* call.session.sendText("Hello")
  const playback = Effect.map(logged(call.session, "playout.vendor|turn.retried"), (events) =>
    events.map(({ playing, sessionTimeMs, streamId, type }) => `${sessionTimeMs} ${streamId ?? type} ${playing}`)
  )
  return { ...call, playback }
})

it.effect("an answer whose playback starts after its response has ended is not asked for again", () =>
  Effect.gen(function* () {
    const { playback, push } = yield* attached
    yield* Effect.all([push(reply("a")), pass(1500), push(buffer("started", "a")), pass(3000)])
    yield* Effect.all([push(buffer("stopped", "a")), pass(9000)])
    expect(yield* playback).toEqual(["0 item_a true", "4500 item_a false"])
  })
)

it.effect("an answer with no audio is asked for again", () =>
  Effect.gen(function* () {
    const { playback, push } = yield* attached
    const usage = { input_tokens: 1, output_token_details: { audio_tokens: 0 } }
    yield* Effect.all([push(reply("a", { usage })), pass(1000)])
    expect(yield* playback).toEqual(["1000 turn.retried undefined"])
  })
)

it.effect.each([
  ["b", ["1000 item_a false", "1000 item_b false"]],
  ["a", ["1000 item_a false", "3000 item_b false"]]
])("two answers that are played as one end with a single stop, for %s", ([id, ends]) =>
  Effect.gen(function* () {
    const { playback, push } = yield* attached
    yield* Effect.all([push(reply("a"), buffer("started", "a"), reply("b")), pass(1000)])
    yield* Effect.all([push(buffer("stopped", id)), pass(2000)])
    expect((yield* playback).slice(2)).toEqual(ends)
  })
)

it.effect("playback whose end is never told does not last for good", () =>
  Effect.gen(function* () {
    const { playback, push } = yield* attached
    yield* Effect.all([push(reply("a"), buffer("started", "a")), pass(11_200)])
    expect(yield* playback).toEqual(["0 item_a true", "11200 item_a false"])
  })
)

it.effect("a clear by another client cuts what plays and what waits", () =>
  Effect.gen(function* () {
    const { push, report } = yield* attached
    yield* Effect.all([push(reply("a"), buffer("started", "a"), reply("b")), pass(700), push(buffer("cleared", "a"))])
    const { interruptions, messages } = yield* report
    expect([interruptions.length, messages.flatMap(({ interrupted }) => interrupted?.heardMs ?? [])]).toEqual([
      1,
      [700, 0]
    ])
  })
)

it.effect("a request waits for a caller who speaks at length", () =>
  Effect.gen(function* () {
    const { push, sent, session } = yield* realtime({ vendorCallId: "rtc_1" })
    yield* Effect.all([push(server.speechStarted("u")), session.requestTurn(), pass(10_000), pass(10_000)])
    expect(sent("response.create")).toEqual([])
  })
)

it.effect("a response that began before we attached holds the floor, and is playing", () =>
  Effect.gen(function* () {
    const { push, sent, session } = yield* realtime({ vendorCallId: "rtc_1" })
    yield* push({ type: "response.output_audio_transcript.delta", response_id: "a", item_id: "item_a", delta: "so" })
    yield* session.requestTurn()
    expect(sent("response.create")).toEqual([])
    expect(yield* logged(session, "playout.vendor")).toMatchObject([{ streamId: "item_a", playing: true }])
    yield* push(server.done("a"))
    expect(sent("response.create")).toHaveLength(1)
  })
)
