// A clock whose timers ring late stands for an event loop that is busy.
import { expect, it } from "@effect/vitest"
import { Clock, Duration, Effect, Stream } from "effect"
import { call, pass, rig, silence } from "../support/harness.ts"

const callWithTimersLateBy = Effect.fnUntraced(function* (lateMs) {
  const clock = yield* Clock.Clock
  const sleep = (duration) => clock.sleep(Duration.sum(duration, Duration.millis(lateMs)))
  const made = yield* Effect.provideService(call(), Clock.Clock, Object.assign(Object.create(clock), { sleep }))
  yield* Effect.all([made.session.flush, pass(2000), made.session.sendAudio(silence(20))])
  return { ...made, isWritten: () => made.store.batches.flat().some(({ type }) => type === "audio.input") }
})

it.effect.each([
  [2, 1002],
  [10, 1185]
])("with timers that are %i ms late, audio is written after %i ms", ([lateMs, writtenAtMs]) =>
  Effect.gen(function* () {
    const { isWritten } = yield* callWithTimersLateBy(lateMs)
    yield* pass(writtenAtMs - 1)
    expect(isWritten()).toBe(false)
    yield* pass(1)
    expect(isWritten()).toBe(true)
  })
)

it.effect("a flush does not give way", () =>
  Effect.gen(function* () {
    const { isWritten, session } = yield* callWithTimersLateBy(10)
    yield* Effect.andThen(pass(1050), session.flush)
    expect(isWritten()).toBe(true)
  })
)

it.effect("the writes that a reader of the audio waits for do not give way", () =>
  Effect.gen(function* () {
    const { session, store } = yield* callWithTimersLateBy(10)
    yield* Effect.forkScoped(Stream.runDrain(session.events({ pcm: true })))
    yield* pass(2000)
    const before = store.batches.length
    yield* Effect.andThen(session.sendAudio(silence(20)), pass(110))
    expect(store.batches.length).toBe(before + 1)
  })
)

it.effect("the writes of many calls that are due at once go 16 at a time", () =>
  Effect.gen(function* () {
    const { start, store } = yield* rig()
    const sessions = yield* Effect.replicateEffect(
      Effect.tap(start(), ({ flush }) => flush),
      40
    )
    yield* pass(2000)
    const before = store.batches.length
    yield* Effect.forEach(sessions, ({ sendAudio }) => sendAudio(silence(20)))
    const written = yield* Effect.forEach([1000, 1, 1], (ms) =>
      Effect.map(pass(ms), () => store.batches.length - before)
    )
    expect(written).toEqual([16, 32, 40])
  })
)
