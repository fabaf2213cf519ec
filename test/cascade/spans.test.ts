import { expect, it } from "@effect/vitest"
import { Effect, Stream, Tracer } from "effect"
import { advanceUntilDone } from "effect-duplex/testkit"
import { cascadeCall } from "../support/cascade.ts"

it.effect("each stage of an answer is a span of the call's trace, as long as the stage took", () => {
  const spans = []
  const tracer = Tracer.make({
    span(options) {
      spans.push(new Tracer.NativeSpan(options))
      return spans.at(-1)
    }
  })
  return Effect.gen(function* () {
    const { quiet, session, talk } = yield* cascadeCall({
      hears: [Effect.delay(Effect.succeed({ text: "Hello" }), 200)],
      answers: [[300, "Good day to you."]],
      speak: (_, clip) => Stream.fromEffect(Effect.delay(Effect.succeed(clip), 100))
    })
    yield* Effect.all([talk(960), quiet(2000), advanceUntilDone(session.close())])
    const stages = spans.filter(({ name }) => /^(end_of|speech_to|language|text_to)_/.test(name))
    expect(
      stages.map(({ name, parent, status }) => [
        name,
        parent.value.name,
        Number(status.endTime - status.startTime) / 1e6
      ])
    ).toEqual([
      ["end_of_turn", "invoke_agent", 512],
      ["speech_to_text", "invoke_agent", 200],
      ["language_model", "chat brain", 300],
      ["text_to_speech", "chat brain", 100]
    ])
  }).pipe(Effect.withTracer(tracer))
})
