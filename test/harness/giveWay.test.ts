// A clock whose timers ring late stands for an event loop that is busy.
import { expect, it } from "@effect/vitest"
import { Clock, Duration, Effect } from "effect"
import { call, pass, silence } from "../support/harness.ts"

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
