import { describe, expect, it } from "@effect/vitest"
import { Bytes, Effect, Exit, Fiber, Stream } from "effect"
import { Pcm } from "effect-duplex/audio"
import { tone } from "effect-duplex/testkit"
import { call, logged, pass, reasonOf, settle, silence, watch } from "../support/harness.ts"

const chunksOf = (session, type) =>
  Effect.map(session.history({ pcm: true }), (events) =>
    events.filter((event) => event.type === type).map((event) => event.chunk)
  )

it.effect("a caller may reuse its buffer once sendAudio returns", () =>
  Effect.gen(function* () {
    const { model, session } = yield* call({}, { fake: { autoReady: false } })
    const buffer = new Uint8Array(4)
    for (const value of [1, 2]) yield* session.sendAudio(buffer.fill(value))
    buffer.fill(9)
    yield* model.emit({ type: "provider.ready" })
    const expected = [Uint8Array.of(1, 1, 1, 1), Uint8Array.of(2, 2, 2, 2)]
    expect(model.audio).toEqual(expected)
    expect(yield* chunksOf(session, "audio.input")).toMatchObject([
      {
        streamId: "microphone",
        sequence: 0,
        startSample: 0,
        encoding: "pcm_s16le",
        data: Uint8Array.of(1, 1, 1, 1, 2, 2, 2, 2)
      }
    ])
  })
)

it.effect("audio in the vendor's format is not touched, even when it is split inside a sample", () =>
  Effect.gen(function* () {
    const { model, session } = yield* call()
    const speech = tone(40)
    for (const [from, to] of [
      [0, 33],
      [33, 34],
      [34, 1001],
      [1001, 1920]
    ]) {
      yield* session.sendAudio(speech.subarray(from, to))
    }
    expect(Bytes.concat(model.audio)).toEqual(speech)
  })
)

it.effect("the log keeps the caller's format, and the vendor gets its own", () =>
  Effect.gen(function* () {
    const { model, session } = yield* call()
    const data = tone(1000, { sampleRate: 44_100 })
    yield* session.sendAudio({ data, sampleRate: 44_100 })
    expect(yield* chunksOf(session, "audio.input")).toMatchObject([{ sampleRate: 44_100, byteLength: data.length }])
    expect(Math.abs(Bytes.concat(model.audio).length / 48 - 1000)).toBeLessThan(5)
  })
)

it.effect("stereo is mixed down even when its rate is already the vendor's", () =>
  Effect.gen(function* () {
    const { model, session } = yield* call({}, { fake: { inputSampleRate: 48_000 } })
    const mono = tone(100, { sampleRate: 48_000 })
    const stereo = Int16Array.from(Array.from(new Int16Array(mono.buffer)).flatMap((sample) => [sample, sample]))
    yield* session.sendAudio({ data: new Uint8Array(stereo.buffer), sampleRate: 48_000, channels: 2 })
    expect(model.audio).toEqual([mono])
  })
)

it.effect("audio that does not fit is refused whole, and the call goes on", () =>
  Effect.gen(function* () {
    const { model, session } = yield* call({ limits: { maxAudioChunkBytes: 1000, maxInputStreams: 1 } })
    const data = silence(10)
    for (const bad of [
      { sampleRate: 7999 },
      { sampleRate: 96_001 },
      { channels: 3 },
      { encoding: "opus" },
      { data: [1, 2] }
    ]) {
      expect(yield* reasonOf(session.sendAudio({ data, ...bad }))).toBe("InvalidInput")
    }
    yield* session.sendAudio(data)
    expect(yield* reasonOf(session.sendAudio({ data, channels: 2 }))).toBe("InvalidInput")
    expect(yield* reasonOf(session.sendAudio({ data, startSample: 0 }))).toBe("InvalidInput")
    expect(yield* reasonOf(session.sendAudio(silence(100)))).toBe("LimitExceeded")
    expect(session.sendAudioUnsafe({ data, streamId: "second" }).message).toMatch(/maxInputStreams/)
    expect(model.audio).toHaveLength(1)
    expect(yield* logged(session, "audio")).toHaveLength(1)
  })
)

it.effect("audio that waits for ready has a byte cap", () =>
  Effect.gen(function* () {
    const { model, session } = yield* call({ limits: { maxHeldAudioBytes: 1000 } }, { fake: { autoReady: false } })
    yield* session.sendAudio(silence(20))
    expect((yield* Effect.flip(session.sendAudio(silence(20)))).message).toMatch(/maxHeldAudioBytes/)
    yield* model.emit({ type: "provider.ready" })
    yield* session.sendAudio(silence(100))
    expect(model.audio.map((pcm) => pcm.length)).toEqual([960, 4800])
  })
)

it.effect("a continuous provider gets paced frames, and the silence that fills them is logged as synthetic", () =>
  Effect.gen(function* () {
    const { model, session } = yield* call({}, { fake: { capabilities: { inputCadence: "continuous" } } })
    yield* session.sendAudio(tone(150))
    yield* pass(300)
    expect(model.audio.map((pcm) => [pcm.length, Pcm.isAudible(pcm)])).toEqual([
      [4800, true],
      [4800, true],
      [4800, false]
    ])
    const inputs = yield* logged(session, "audio.input")
    expect(inputs.map((event) => [event.chunk.byteLength / 48, event.syntheticSilence])).toEqual([
      [150, undefined],
      [150, true]
    ])
  })
)

describe("for a continuous provider", () => {
  const continuous = call({}, { fake: { capabilities: { inputCadence: "continuous" } } })

  it.effect("a frame goes every 100 ms without drift", () =>
    Effect.gen(function* () {
      const { model } = yield* continuous
      yield* pass("1 minute")
      expect(model.audio.map((pcm) => pcm.length)).toEqual(Array(600).fill(4800))
    })
  )

  it.effect("small packets are joined, and padded only after the last", () =>
    Effect.gen(function* () {
      const { model, session } = yield* continuous
      const speech = tone(540)
      yield* pass(50)
      for (let at = 0; at < speech.length; at += 960) {
        yield* Effect.andThen(session.sendAudio(speech.subarray(at, at + 960)), pass(20))
      }
      yield* pass(300)
      const sent = Bytes.concat(model.audio)
      expect(sent).toEqual(Bytes.concat([silence(100), speech, silence(160)]))
    })
  )
})

describe("forEachOutput", () => {
  it.effect("gives what was buffered and what comes later, as the one consumer, until the end", () =>
    Effect.gen(function* () {
      const { model, session } = yield* call()
      yield* model.speak("a", 100)
      const seen = []
      const reading = yield* Effect.forkScoped(
        session.forEachOutput((item) => seen.push(item.chunk?.streamId ?? item.type))
      )
      yield* Effect.andThen(settle, model.speak("b", 100))
      yield* session.interrupt
      expect(yield* reasonOf(Stream.runDrain(session.output))).toBe("OutputTaken")
      yield* Effect.andThen(session.close(), Fiber.join(reading))
      expect(seen).toEqual(["a", "b", "interrupted", "interrupted"])
    })
  )

  it.effect("dies of a sink that throws, and the call goes on", () =>
    Effect.gen(function* () {
      const { model, session } = yield* call()
      const reading = yield* Effect.forkScoped(session.forEachOutput(() => JSON.parse("no speaker")))
      yield* Effect.andThen(settle, model.speak("a", 100))
      expect(Exit.hasDies(yield* Fiber.await(reading))).toBe(true)
      yield* Effect.andThen(model.speak("b", 100), session.close())
      expect(yield* Stream.runCollect(session.output)).toMatchObject([{ chunk: { streamId: "b" } }])
    })
  )
})

it.effect("output is one ordered stream, buffered from the start, for one consumer", () =>
  Effect.gen(function* () {
    const { model, session } = yield* call()
    yield* model.speak("a", 100)
    const { fiber, items } = yield* watch(session.output)
    yield* model.speak("a", 100)
    yield* session.interrupt
    yield* model.speak("b", 100)
    expect(yield* reasonOf(Stream.runDrain(session.output))).toBe("OutputTaken")
    yield* session.close()
    yield* Fiber.join(fiber)
    expect(items.map((item) => `${item.type} ${item.chunk?.streamId ?? item.streamId}`)).toEqual([
      "audio a",
      "audio a",
      "interrupted a",
      "audio b"
    ])
  })
)

it.effect("a listener that plays as it reads hears of a barge-in without playing the rest", () =>
  Effect.gen(function* () {
    const { model, session } = yield* call()
    const { items } = yield* watch(Stream.tap(session.output, (item) => Effect.sleep(item.type === "audio" ? 100 : 0)))
    for (let i = 0; i < 50; i++) yield* model.speak("a", 100)
    yield* pass(250)
    yield* session.interrupt
    yield* pass(50)
    expect(items.map((item) => item.type)).toEqual(["audio", "audio", "audio", "interrupted"])
  })
)

it.effect("output that no one reads is dropped at its bound, and only its consumer is told", () =>
  Effect.gen(function* () {
    const { model, session } = yield* call({ limits: { maxOutputBytes: 10_000 } })
    for (let i = 0; i < 10; i++) {
      yield* model.speak("a", 100)
      expect((yield* session.stats).unreadOutputBytes).toBeLessThanOrEqual(10_000)
    }
    expect(yield* reasonOf(Stream.runDrain(session.output))).toBe("OutputOverflow")
    expect(yield* logged(session, "audio.output")).toHaveLength(10)
    yield* session.sendText("still here")
  })
)

it.effect("a text-only session has no audio out", () =>
  Effect.gen(function* () {
    const { model, session } = yield* call({ outputModalities: ["text"] })
    yield* model.speak("a", 100)
    yield* session.close()
    expect(yield* Stream.runCollect(session.output)).toEqual([])
  })
)

it.effect("a player's reports decide what was heard, ahead of the clock", () =>
  Effect.gen(function* () {
    const { model, sent, session } = yield* call()
    yield* model.speak("a", 1000)
    yield* model.speak("b", 1000)
    yield* session.reportPlayout({ streamId: "a", playedThroughSample: 4800 })
    yield* session.reportPlayout({ streamId: "a", startSample: 4800, endSample: 7200, status: "played" })
    yield* session.reportPlayout({ streamId: "a", startSample: 7200, endSample: 24_000, status: "discarded" })
    yield* pass(1500)
    yield* session.interrupt
    yield* settle
    expect(sent("truncate")).toMatchObject([
      { streamId: "a", heardThroughSample: 7200 },
      { streamId: "b", heardThroughSample: 0 }
    ])
    expect(yield* reasonOf(session.reportPlayout({ streamId: "a", playedThroughSample: -1 }))).toBe("InvalidInput")
  })
)

// Each report is [when it arrives, how much had been played, whether the player goes on], in milliseconds.
it.effect.each([
  [
    "a late report does not set the player back",
    [
      [0, 0],
      [250, 250],
      [700, 500]
    ],
    730,
    730
  ],
  [
    "nor do two that were held up together",
    [
      [0, 0],
      [250, 250],
      [900, 500],
      [900, 750]
    ],
    950,
    950
  ],
  [
    "nor one that is yet to come",
    [
      [0, 0],
      [250, 250]
    ],
    700,
    700
  ],
  [
    "a player that said it paused is behind by the pause",
    [
      [0, 0],
      [100, 100, false],
      [400, 100]
    ],
    500,
    200
  ],
  [
    "one that lost time unawares is believed from its third report",
    [
      [0, 0],
      [450, 250],
      [700, 500],
      [950, 750]
    ],
    1000,
    800
  ]
])("at a barge-in, %s", ([, reports, atMs, heardMs]) =>
  Effect.gen(function* () {
    const { model, sent, session } = yield* call()
    yield* model.speak("a", 5000)
    let nowMs = 0
    for (const [arrivesMs, playedMs, playing = true] of reports) {
      yield* pass(arrivesMs - nowMs)
      nowMs = arrivesMs
      yield* session.reportPlayout({ streamId: "a", playedThroughSample: playedMs * 24, playing })
    }
    yield* pass(atMs - nowMs)
    yield* Effect.andThen(session.interrupt, settle)
    expect(sent("truncate")).toMatchObject([{ streamId: "a", heardThroughSample: heardMs * 24 }])
  })
)

it.effect("without reports, a clock plays the streams one after another", () =>
  Effect.gen(function* () {
    const { model, session } = yield* call()
    for (const streamId of ["a", "b", "c"]) yield* model.speak(streamId, 1000)
    yield* pass(1250)
    yield* model.emit({ type: "barge_in" })
    expect(yield* logged(session, "audio.interrupted")).toMatchObject([
      { streamId: "b", heardThroughSample: 6000 },
      { streamId: "c", heardThroughSample: 0 }
    ])
  })
)

describe("a barge-in", () => {
  const [active, idle] = ["active", "idle"].map(
    (state) =>
      ({ model }) =>
        model.emit({ type: "response.state", state })
  )
  const [a, b] = ["a", "b"].map(
    (streamId) =>
      ({ model }) =>
        model.speak(streamId, 1000)
  )
  const bargeIn = ({ model }) => model.emit({ type: "barge_in" })
  const behind = ({ session }) => session.reportPlayout({ streamId: "a", playedThroughSample: 7200 })

  it.effect.each([
    ["cuts what is playing and what waits, after generation has ended", [active, a, b, idle], 400, ["a 400", "b 0"]],
    ["spares what was heard to its end", [active, a, b, idle], 1400, ["b 400"]],
    ["cuts a stream that is heard out but still being generated", [active, a], 2000, ["a 1000"]],
    ["cuts nothing once all is over", [active, a, idle], 2000, []],
    ["cuts nothing twice", [active, a, bargeIn], 200, ["a 0"]],
    ["believes a player that is behind the clock", [a, b, behind], 5000, ["a 300", "b 0"]]
  ])("%s", ([, steps, atMs, expected]) =>
    Effect.gen(function* () {
      const made = yield* call()
      for (const step of [...steps, () => pass(atMs), bargeIn]) yield* step(made)
      const cuts = yield* logged(made.session, "audio.interrupted")
      expect(cuts.map((cut) => `${cut.streamId} ${cut.heardThroughSample / 24}`)).toEqual(expected)
    })
  )
})

it.effect("positions that are noted are logged once a second, and at once for a barge-in or a stream's end", () =>
  Effect.gen(function* () {
    const { model, session } = yield* call()
    const playTo = Effect.fnUntraced(function* (streamId, fromMs, toMs) {
      for (let ms = fromMs + 100; ms <= toMs; ms += 100) {
        yield* pass(100)
        session.control.notePlayed(streamId, ms * 24)
      }
    })
    yield* Effect.all([model.speak("a", 1500), playTo("a", 0, 1500), model.speak("b", 3000), playTo("b", 0, 300)])
    yield* session.interrupt
    const positions = (yield* logged(session, "playout|audio.interrupted")).map(
      ({ heardThroughSample, playedThroughSample = heardThroughSample, streamId }) => [
        streamId,
        playedThroughSample / 24
      ]
    )
    expect(positions).toEqual([
      ["a", 1000],
      ["a", 1500],
      ["b", 300],
      ["b", 300]
    ])
  })
)
