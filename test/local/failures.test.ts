import { describe, expect, it } from "@effect/vitest"
import { Context, Effect, Exit, Fiber, Layer, Scope, Stream } from "effect"
import { TextToSpeech } from "effect-duplex"
import { Flite } from "effect-duplex/local"
import { TestClock } from "effect/testing"
import { hold, isRunning, watchThreads } from "./threads.ts"

/** The engines share their queue and their recovery, and Flite is the quickest to load. */
const load = Effect.fnUntraced(function* (options?) {
  const threads = yield* watchThreads
  const scope = yield* Scope.fork(yield* Effect.scope)
  const engine = Context.get(yield* Layer.buildWithScope(Flite.layer(options), scope), TextToSpeech)
  const speaker = yield* engine.open({})
  const speak = (text) => Stream.runCollect(speaker.speak(text))
  const begin = (text) => Effect.forkChild(speak(text), { startImmediately: true })
  return { threads, speak, begin, close: Scope.close(scope, Exit.void) }
})

const errorOf = (fiber) => Effect.flip(Fiber.join(fiber))

describe("an engine's thread", () => {
  it.effect("refuses at once when its queue is full, and takes requests again when there is room", () =>
    Effect.gen(function* () {
      const { threads, speak, begin } = yield* load()
      const { release } = hold(threads[0])
      const waiting = yield* Effect.forEach(Array.from({ length: 256 }), () => begin("Wait."))
      const extra = yield* begin("One more.")
      expect(extra.pollUnsafe()).toBeDefined()
      expect(yield* errorOf(extra)).toMatchObject({ reason: { _tag: "ConnectFailed" }, code: "queue_full" })
      expect(waiting.filter((fiber) => fiber.pollUnsafe() !== undefined)).toEqual([])
      yield* Fiber.interruptAll(waiting)
      release()
      expect(yield* speak("Now.")).toHaveLength(1)
    })
  )

  it.effect("drops an interrupted request, and never gives its reply to the next", () =>
    Effect.gen(function* () {
      const { threads, speak, begin } = yield* load()
      const expected = yield* speak("Third.")
      const { requests, release } = hold(threads[0])
      const [running, queued, last] = yield* Effect.forEach(["The first one.", "Second.", "Third."], begin)
      yield* Fiber.interruptAll([queued, running])
      release()
      expect(yield* Fiber.join(last)).toEqual(expected)
      expect(requests.map(({ text }) => text)).toEqual(["The first one.", "Third."])
    })
  )

  it.effect("fails only the request that it crashed on, and is replaced", () =>
    Effect.gen(function* () {
      const { threads, speak, begin } = yield* load()
      hold(threads[0])
      const [running, queued] = yield* Effect.forEach(["First.", "Second."], begin)
      delete threads[0].postMessage
      threads[0].postMessage(null)
      expect(yield* errorOf(running)).toMatchObject({
        reason: { _tag: "Closed" },
        message: expect.stringContaining("Flite crashed: TypeError")
      })
      expect(yield* Fiber.join(queued)).toHaveLength(1)

      // A crash between requests fails none.
      const exited = new Promise((resolve) => threads[1].once("exit", resolve))
      threads[1].postMessage(null)
      yield* Effect.promise(() => exited)
      expect(yield* speak("Third.")).toHaveLength(1)
      expect(threads.map(isRunning)).toEqual([false, false, true])
    })
  )

  it.effect("is stopped and replaced when it hangs", () =>
    Effect.gen(function* () {
      const { threads, speak, begin } = yield* load()
      hold(threads[0])
      const running = yield* begin("First.")
      yield* TestClock.adjust("29 seconds")
      expect(running.pollUnsafe()).toBeUndefined()
      yield* TestClock.adjust("1 second")
      expect(yield* errorOf(running)).toMatchObject({
        reason: { _tag: "Timeout" },
        message: "Flite did not answer within 30s."
      })
      expect(yield* speak("Second.")).toHaveLength(1)
      expect(threads.map(isRunning)).toEqual([false, true])
    })
  )

  it.effect("ends with its scope, fails what was waiting, and does not start again", () =>
    Effect.gen(function* () {
      const { threads, begin, close } = yield* load()
      hold(threads[0])
      const waiting = yield* Effect.forEach(["First.", "Second."], begin)
      yield* close
      for (const fiber of [...waiting, yield* begin("Third.")]) {
        expect((yield* errorOf(fiber)).reason._tag).toBe("Closed")
      }
      expect(threads.map(isRunning)).toEqual([false])
    })
  )

  it.effect("ends when its loading is interrupted", () =>
    Effect.gen(function* () {
      const threads = yield* watchThreads
      const started = new Promise((resolve) => process.once("worker", resolve))
      const loading = yield* Effect.forkChild(Layer.launch(Flite.layer()))
      yield* Effect.promise(() => started)
      yield* Fiber.interrupt(loading)
      expect(threads.map(isRunning)).toEqual([false])
    })
  )
})

it.effect("Flite's layer takes a default voice, and refuses an unknown one", () =>
  Effect.gen(function* () {
    expect((yield* Effect.flip(load({ voice: "alloy" }))).reason._tag).toBe("InvalidConfig")
    const { speak } = yield* load({ voice: "kal" })
    expect(yield* speak("Hello.")).toMatchObject([{ sampleRate: 8000 }])
  })
)
