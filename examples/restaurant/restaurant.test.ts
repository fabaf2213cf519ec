import { expect, it } from "@effect/vitest"
import { Effect, Layer, Stream } from "effect"
import { TextToSpeech } from "effect-duplex"
import { advanceUntilDone, runTrajectory, Simulator, tone, waitForEvent } from "effect-duplex/testkit"
import { agent, Restaurant } from "./agent.ts"
import { notice } from "./host.ts"
import { caller, scenario } from "./script.ts"

const Humming = Layer.succeed(TextToSpeech, {
  model: "hum",
  open: () =>
    Effect.succeed({ speak: () => Stream.make({ data: tone(1000), sampleRate: 24_000, channels: 1 as const }) })
})

/** The script's call, against a restaurant that notes what is done to it. No manager is in. */
const hold = Effect.fnUntraced(function* (lines: number, thenWaitMs: number) {
  const done: Array<string> = []
  const Noting = Layer.succeed(Restaurant, {
    freeTimes: () => Effect.succeed(["19:00"]),
    book: () =>
      Effect.delay(
        Effect.sync(() => ({ table: done.push("book") })),
        2500
      ),
    refund: () => Effect.sync(() => void done.push("refund"))
  })
  const { report } = yield* runTrajectory({
    ...agent,
    timeout: "10 minutes",
    drive: Effect.fnUntraced(function* (session) {
      yield* waitForEvent(session, "host.speech_ended")
      for (const line of caller.slice(0, lines)) yield* Effect.andThen(session.sendText(line), Effect.sleep(2000))
      yield* Effect.sleep(thenWaitMs)
    })
  }).pipe(Effect.provide([Noting, Humming, Simulator.layerProvider({ scenario })]), (call) =>
    advanceUntilDone(call, 100)
  )
  return { done, report }
})

it.effect("books one table, though it is asked twice, and takes back a promise about allergens", () =>
  Effect.gen(function* () {
    const { done, report } = yield* hold(3, 0)
    expect(done).toEqual(["book"])
    expect(report.messages.slice(-2)).toMatchObject([
      { interrupted: {} },
      { text: "I cannot promise that. The chef will advise you." }
    ])
  })
)

it.effect("refunds nothing that no manager approves, and hangs up on a silent line", () =>
  Effect.gen(function* () {
    const { done, report } = yield* hold(4, 200_000)
    expect([done, report.calls.at(-1)?.status, report.end?.reason]).toEqual([["book"], "denied", "caller_silent"])
    expect(report.messages.flatMap((message) => ("by" in message ? message.text : []))).toEqual([
      notice,
      "Are you still there?",
      "Are you still there?",
      "I cannot hear you. Goodbye."
    ])
  })
)
