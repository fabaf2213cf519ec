import { describe, expect, it } from "@effect/vitest"
import { Effect, Fiber, Logger, Stream } from "effect"
import { tone, waitForEvent } from "effect-duplex/testkit"
import { TestClock } from "effect/testing"
import { call, diskFull, logged, pass, reasonOf, rig, settle, silence, types, watch } from "../support/harness.ts"

const say = (model, text) => model.emit({ type: "transcript", role: "user", text })
const sequences = (events) => events.map((event) => event.sequence)
const upTo = (last, first = 1) => Array.from({ length: last - first + 1 }, (_, i) => first + i)

it.effect("records take their sequence in call order, and a session time that the wall clock cannot move back", () =>
  Effect.gen(function* () {
    yield* TestClock.setTime(50_000)
    const { model, session } = yield* call({ id: "one" })
    yield* session.sendAudio(silence(20))
    yield* pass(30)
    yield* say(model, "hello")
    yield* TestClock.setTime(10_000)
    yield* model.speak("a", 20)
    const events = yield* session.history()
    expect(events.map((event) => [event.id, event.type, event.recordedAtMs, event.sessionTimeMs])).toEqual([
      ["one:1", "session.started", 50_000, 0],
      ["one:2", "provider.ready", 50_000, 0],
      ["one:3", "audio.input", 50_000, 0],
      ["one:4", "transcript", 50_030, 30],
      ["one:5", "audio.output", 10_000, 30]
    ])
  })
)

it.effect("media never waits for the store, and events always do", () =>
  Effect.gen(function* () {
    const { model, session, store } = yield* call()
    const [output, events] = [yield* watch(session.output), yield* watch(session.events({ afterSequence: 2 }))]
    yield* store.appends.close
    yield* session.sendAudio(silence(20))
    yield* model.speak("a", 1000)
    yield* session.interrupt
    yield* pass(500)
    expect([model.audio.length, types(output.items), events.items]).toEqual([1, ["audio", "interrupted"], []])
    expect(yield* session.stats).toMatchObject({ pendingAppends: 3, pendingAudioBytes: 48_960, recorded: 5, stored: 2 })
    yield* store.appends.open
    yield* settle
    expect(types(events.items)).toEqual(["audio.input", "audio.output", "audio.interrupted"])
    expect(yield* session.stats).toMatchObject({ pendingAppends: 0, pendingAudioBytes: 0 })
  })
)

it.effect("audio and talk wait a second at most, and any other record takes them along at once", () =>
  Effect.gen(function* () {
    const { model, session, store } = yield* call()
    yield* settle
    store.batches.length = 0
    for (let i = 0; i < 52; i++) {
      yield* session.sendAudio(silence(20))
      yield* pass(20)
      expect(store.batches).toHaveLength(i < 49 ? 0 : 1)
    }
    yield* Effect.andThen(say(model, "soon"), settle)
    expect(store.batches).toHaveLength(1)
    yield* Effect.andThen(session.record({ type: "key.pressed", key: "1" }), settle)
    expect(store.batches.map((batch) => batch.length)).toEqual([1, 3])
  })
)

it.effect("flush covers everything before it, and concurrent flushes share one sync", () =>
  Effect.gen(function* () {
    const { session, store } = yield* call()
    const before = store.syncs
    yield* session.sendAudio(silence(20))
    yield* Effect.all(Array(5).fill(session.flush), { concurrency: "unbounded" })
    expect([store.syncs - before, store.durable.at(-1)]).toEqual([1, "audio.input"])

    yield* store.flushes.close
    yield* session.sendText("first")
    const first = yield* Effect.forkChild(session.flush)
    yield* settle
    yield* session.sendAudio(silence(20))
    const second = yield* Effect.forkChild(session.flush)
    yield* store.flushes.open
    yield* Fiber.joinAll([first, second])
    expect(store.durable.slice(-2)).toEqual(["message.input", "audio.input"])
  })
)

describe("readers", () => {
  it.effect.each([0, 3, 1024])("get no gap and no repeat from any point, with a window of %i", (maxReplayEvents) =>
    Effect.gen(function* () {
      const { model, session, store } = yield* call({ limits: { maxReplayEvents } })
      const readers = []
      for (let i = 0; i < 20; i++) {
        readers.push([i, yield* watch(session.events({ afterSequence: i * 2 }))], [0, yield* watch(session.events())])
        yield* Effect.andThen(session.sendAudio(silence(20)), say(model, `line ${i}`))
      }
      yield* session.close()
      for (const [i, { fiber, items }] of readers) {
        yield* Fiber.join(fiber)
        expect(sequences(items)).toEqual(upTo(44, i * 2 + 1))
      }
      expect(store.reads > 0).toBe(maxReplayEvents < 1024)
    })
  )

  it.effect("get audio as metadata unless they ask for PCM, from memory and from the store alike", () =>
    Effect.gen(function* () {
      for (const maxReplayEvents of [0, 100]) {
        const { session } = yield* call({ limits: { maxReplayEvents } })
        yield* session.sendAudio(tone(20))
        const [plain, full] = [(yield* session.history()).at(-1), (yield* session.history({ pcm: true })).at(-1)]
        expect(plain.chunk).not.toHaveProperty("data")
        expect(full.chunk).toEqual({ ...plain.chunk, byteLength: 960, data: tone(20) })
      }
    })
  )

  it.effect("that stall hold nothing back and miss nothing, over an hour of audio", () =>
    Effect.gen(function* () {
      const { session } = yield* call({ audioRetention: "metadata" }, { fake: { inputSampleRate: 8000 } })
      const stalled = yield* watch(
        Stream.tap(session.events(), (event) => Effect.sleep(event.sequence === 1 ? "2 hours" : 0))
      )
      const prompt = yield* watch(Stream.map(session.events(), (event) => event.sequence))
      for (let second = 0; second < 3600; second += 2) {
        yield* session.sendAudio({ data: new Uint8Array(32_000), sampleRate: 8000 })
        yield* TestClock.adjust(2000)
      }
      expect([stalled.items.length, prompt.items.length, (yield* session.stats).pendingAppends]).toEqual([0, 3602, 0])
      // Only the latest PCM is still in memory, though the stalled reader has seen none of it.
      expect(yield* reasonOf(session.history({ pcm: true, afterSequence: 3560 }))).toBe("EventReplayUnavailable")
      expect(yield* session.history({ pcm: true, afterSequence: 3578 })).toHaveLength(24)
      yield* Effect.andThen(session.close(), pass("1 hour"))
      yield* Fiber.join(stalled.fiber)
      expect(sequences(stalled.items)).toEqual(upTo(3604))
    })
  )
})

describe("with a persistenceTimeout, a store that fails or falls behind", () => {
  const cases = [
    [
      "pending_appends_exceeded",
      { maxPendingAppends: 3 },
      ({ session }) => Effect.ignore(session.sendAudio(silence(4000)))
    ],
    ["pending_audio_bytes_exceeded", { maxPendingAudioBytes: 1000 }, ({ model }) => model.speak("a", 100)],
    ["persistence_timeout", { persistenceTimeout: "2 seconds" }, () => pass(2000)],
    [
      "persistence_failed",
      {},
      ({ store }) => Effect.suspend(() => ((store.failWith = Effect.fail(diskFull)), store.appends.open))
    ],
    [
      "persistence_failed",
      {},
      ({ store }) => Effect.suspend(() => ((store.failWith = Effect.die("a bug")), store.appends.open))
    ]
  ]

  it.effect.each(cases)(
    "ends the session with %s, wakes every waiter, and leaves the log resumable",
    ([code, limits, provoke]) =>
      Effect.gen(function* () {
        const made = yield* call({ limits: { persistenceTimeout: "10 seconds", ...limits } })
        const { model, session, store } = made
        const [events, output] = [yield* watch(session.events()), yield* watch(session.output)]
        yield* store.appends.close
        yield* say(model, "unconfirmed")
        const flushing = yield* Effect.forkChild(session.flush)
        yield* settle
        yield* provoke(made)

        const end = yield* session.awaitEnd
        expect(end).toMatchObject({ reason: "storage_error", error: { code } })
        for (const waiter of [
          Fiber.join(flushing),
          Fiber.join(events.fiber),
          Fiber.join(output.fiber),
          session.flush,
          session.close()
        ]) {
          expect(yield* Effect.flip(waiter)).toBe(end.error)
        }
        yield* Effect.andThen(store.appends.open, pass(1000))
        expect(types(yield* made.stored(session.id))).toEqual(["session.started", "provider.ready"])
        expect([model.isReleased(), store.open]).toEqual([true, 0])
        expect((yield* store.inner.takeOver(session.id)).epoch).toBe(2)
      }).pipe(Effect.provide(Logger.layer([])))
  )

  it.effect("is reported through the logger, since the log cannot tell of it", () => {
    const messages = []
    return Effect.gen(function* () {
      const { model, session, store } = yield* call({ limits: { persistenceTimeout: "10 seconds" } })
      store.failWith = Effect.fail(diskFull)
      yield* Effect.all([say(model, "lost"), pass(1000), session.awaitEnd])
      expect(messages).toEqual([
        [expect.stringMatching(`^The call ${session.id} ended as storage_error: .*the disk is full`)]
      ])
    }).pipe(Effect.provide(Logger.layer([Logger.make(({ message }) => messages.push(message))])))
  })

  it.effect("that was taken over ends the old writer as taken_over", () =>
    Effect.gen(function* () {
      const { model, session, store } = yield* call()
      yield* Effect.andThen(session.flush, store.inner.takeOver(session.id))
      yield* Effect.andThen(say(model, "too late"), pass(1000))
      expect(yield* session.awaitEnd).toMatchObject({ reason: "taken_over", error: { code: "taken_over" } })
    }).pipe(Effect.provide(Logger.layer([])))
  )
})

it.effect("limits are checked when the layer is built, and can be lifted", () =>
  Effect.gen(function* () {
    for (const limits of [
      { maxPendingAppends: 0 },
      { maxReplayEvents: 1.5 },
      { maxOutputBytes: -1 },
      { maxToolBytes: NaN },
      { toolTimeout: 0 },
      { closeTimeout: "soon" },
      { maxTypo: 1 }
    ]) {
      expect((yield* Effect.flip(rig({ harness: { limits } }))).message).toContain(Object.keys(limits)[0])
    }
    expect(yield* reasonOf(rig({ harness: { maxSessions: 0 } }))).toBe("InvalidInput")
    const limits = {
      maxReplayEvents: 0,
      maxReplayAudioBytes: 0,
      maxPendingAppends: Infinity,
      maxConcurrentCalls: Infinity,
      persistenceTimeout: Infinity
    }
    const { model, session, store } = yield* call({}, { harness: { limits } })
    yield* Effect.all([
      store.appends.close,
      model.emit({ type: "response.working" }),
      pass("1 hour"),
      store.appends.open
    ])
    expect((yield* waitForEvent(session, "response.working")).sequence).toBe(3)
  })
)

it.effect("metadata retention stores no PCM, while live observers still get it", () =>
  Effect.gen(function* () {
    const { session, stored } = yield* call(
      { limits: { maxReplayAudioBytes: 0 } },
      { harness: { audioRetention: "metadata" } }
    )
    const live = yield* watch(session.events({ pcm: true }))
    yield* Effect.andThen(session.sendAudio(tone(20)), pass(100))
    expect(live.items.at(-1).chunk.data).toEqual(tone(20))
    const { chunk } = (yield* stored(session.id)).at(-1)
    expect([chunk.byteLength, chunk.audible, chunk.data]).toEqual([960, true, undefined])
    expect(yield* reasonOf(session.history({ pcm: true }))).toBe("EventReplayUnavailable")
  })
)

it.effect("what a provider emits that does not fit the format becomes a diagnostic, and the log stays readable", () =>
  Effect.gen(function* () {
    const { model, session, stored } = yield* call()
    yield* model.emit(
      { type: "usage", source: "response", usage: { inputTokens: NaN } },
      { type: "session.ended", reason: "forged", by: "host" },
      { type: "provider.diagnostic", diagnostic: { big: 1n } },
      { type: "audio.output", chunk: { streamId: "a", data: Uint8Array.of(1) } }
    )
    expect(yield* logged(session, "provider.diagnostic")).toHaveLength(4)
    expect(yield* stored(session.id)).toHaveLength(6)
  })
)

it.effect("audio, playout reports and deltas share a write a second, unless someone is reading them", () =>
  Effect.gen(function* () {
    const { model, session, store } = yield* call()
    const writesOver = Effect.fnUntraced(function* (ms) {
      yield* session.flush
      const before = store.batches.length
      for (let at = 0; at < ms; at += 20) {
        yield* session.sendAudio(silence(20))
        if (at % 200 === 0) yield* session.reportPlayout({ streamId: "a", playedThroughSample: 0 })
        if (at % 500 === 0) yield* model.emit({ type: "transcript.delta", role: "user", delta: "So", streamId: "u" })
        yield* pass(20)
      }
      return store.batches.length - before
    })
    expect(yield* writesOver(4000)).toBe(4)
    yield* watch(session.events({ audio: false }))
    expect(yield* writesOver(4000)).toBe(8)
    yield* watch(session.events())
    expect(yield* writesOver(4000)).toBeGreaterThanOrEqual(40)
  })
)
