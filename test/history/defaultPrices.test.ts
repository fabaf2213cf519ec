import { expect, it } from "@effect/vitest"
import { Context, Effect, Layer } from "effect"
import { Budget, SpeechToText, TextToSpeech } from "effect-duplex"
import { Fold, Report } from "effect-duplex/history"
import { GeminiLive, GrokVoice, OpenAiLive, OpenAiRealtime } from "effect-duplex/providers"
import { publishedPrices } from "effect-duplex/replay"
import { Cartesia, Deepgram, OpenAiSpeech, OpenAiTranscription } from "effect-duplex/speech"
import { FakeSocket } from "effect-duplex/testkit"
import { HttpClient } from "effect/http"
import { reveal } from "#common/text"
import { apiKey } from "../speech/engines.ts"
import { call, logged, settle } from "../support/harness.ts"
import { wired } from "../support/realtime.ts"
import { log, started } from "../support/records.ts"

const text = { inputTokens: 900, cachedInputTokens: 400, outputTokens: 90, totalTokens: 990 }
const speech = { ...text, inputAudioTokens: 600, cachedInputAudioTokens: 200, outputAudioTokens: 50 }
const tokens = (usage) => ({ type: "usage", source: "response", usage })
const minute = { type: "usage.duration", seconds: 60 }

const costOf = (model, ...used) =>
  Fold.over(() => Report.make({ prices: publishedPrices }), log(started, ...used.map((event) => ({ ...event, model }))))
    .costUsd

// Each has what its models report, in the order in which the adapter names them.
it.effect.each([
  { name: "OpenAI Realtime", adapter: OpenAiRealtime, reports: [[tokens(speech)], [minute]] },
  { name: "OpenAI Live", adapter: OpenAiLive, reports: [[minute], [tokens(text)]] },
  { name: "Grok", adapter: GrokVoice, reports: [[tokens(speech), minute], [minute]] },
  { name: "Gemini", adapter: GeminiLive, reports: [[tokens(speech)]] }
])("every model that $name asks for by default has a price", ({ adapter, reports }) =>
  Effect.gen(function* () {
    const { peer } = yield* wired(adapter.layer({ apiKey }))
    const asked = [reveal(peer.request.url), ...peer.sent].join(" ")
    const models = Array.from(asked.matchAll(/model(?:=|":"(?:models\/)?)([\w.-]+)/g), ([, model]) => model)
    expect(models).toHaveLength(reports.length)
    expect(models.filter((model, at) => costOf(model, ...reports[at]) === null)).toEqual([])
    expect(costOf(models[0], ...reports[0])).toBeGreaterThan(0)
  })
)

const noHttp = Layer.succeed(
  HttpClient.HttpClient,
  HttpClient.make(() => Effect.die("No request is expected"))
)

it.effect.each([
  Deepgram.layer({ apiKey }),
  Cartesia.layer({ apiKey }),
  ...[OpenAiSpeech, OpenAiTranscription].flatMap((engine) => [
    engine.layer({ apiKey }),
    engine.layer({ apiKey, url: "https://speech.invalid/v1" })
  ])
])("the default model of a speech engine has a price (%#)", (layer) =>
  Effect.gen(function* () {
    const services = yield* Layer.build(Layer.provide(layer, [FakeSocket.layer, noHttp]))
    const { model } = Context.getOrUndefined(services, SpeechToText) ?? Context.get(services, TextToSpeech)
    expect(costOf(model, minute), model).toBeGreaterThan(0)
  })
)

it("a model that Grok's alias reports has the alias's price, unless it has its own", () => {
  expect(publishedPrices("grok-voice-3.0")).toMatchObject({ perMinute: 0.08, perTextItem: 0.004 })
  expect(publishedPrices("grok-voice-think-fast-1.0").perMinute).toBe(0.05)
})

it.effect("a cost budget counts text items, with no time billed yet", () =>
  Effect.gen(function* () {
    const { model, session } = yield* call()
    const used = (usage) => Effect.andThen(model.emit({ ...tokens(usage), model: "grok-voice-3.0" }), settle)
    const items = (textItems) => used({ inputTokens: 0, outputTokens: 0, totalTokens: 0, textItems })
    yield* Effect.all([Budget.attach(session, { maxCostUsd: 0.01, prices: publishedPrices }), items(2), used(text)])
    expect(yield* logged(session, "session.ended")).toEqual([])
    yield* Effect.all([items(1), settle])
    expect(yield* logged(session, "session.ended")).toMatchObject([{ reason: "cost_budget_exceeded" }])
  })
)
