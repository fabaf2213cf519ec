import { expect, it } from "@effect/vitest"
import { Cost, Fold, Latency, Report } from "effect-duplex/history"
import { publishedPrices } from "effect-duplex/replay"
import { log, started } from "../support/records.ts"

const usage = {
  inputTokens: 1000,
  inputAudioTokens: 600,
  cachedInputTokens: 800,
  cachedInputAudioTokens: 500,
  outputTokens: 0,
  totalTokens: 1000
}
const tokens = (model) => ({ type: "usage", source: "response", model, usage })
const seconds = (model) => ({ type: "usage.duration", model, seconds: 30 })
const prices = Cost.table({
  full: { inputText: 1e6, inputAudio: 1e7, cachedText: 1e3, cachedAudio: 1e4 },
  partial: { inputText: 1 },
  timed: { perMinute: 2 }
})
const costOf = (events, given = prices) =>
  Fold.over(() => Report.make({ prices: given }), log(started, ...events)).costUsd

it("cached and audio tokens are priced once, and time as time", () => {
  expect(costOf([tokens("full")])).toBeCloseTo(100 + 1000 + 0.3 + 5)
  expect(costOf([tokens("timed"), seconds("timed")])).toBe(1)
})

it.each([
  ["no usage", []],
  ["a model with no price", [tokens("full"), tokens("constructor")]],
  ["a kind of token with no rate", [tokens("partial")]],
  ["tokens of a model that bills by time", [tokens("timed")]],
  ["time of a model that bills by token", [seconds("full")]]
])("the cost of %s is unknown, not zero", (_, events) => expect(costOf(events)).toBeNull())

it("published prices cover real models, and not the simulator", () => {
  expect(costOf([tokens("gpt-realtime-2.1"), seconds("grok-voice-latest")], publishedPrices)).toBeGreaterThan(0)
  expect(costOf([tokens("simulator")], publishedPrices)).toBeNull()
})

const items = (model, textItems) => ({
  ...tokens(model),
  usage: { inputTokens: 0, outputTokens: 0, totalTokens: 0, textItems }
})

it("each text item adds its fee, before any billed time and after it", () => {
  const grok = "grok-voice-latest"
  const cost = (...events) => costOf(events, publishedPrices)
  expect(cost(items(grok, 2), items(grok, 1))).toBeCloseTo(0.012, 6)
  expect(cost(items(grok, 3), tokens(grok))).toBeCloseTo(0.012, 6)
  expect(cost(items(grok, 3), tokens(grok), seconds(grok))).toBeCloseTo(0.052, 6)
  const byToken = Cost.table({ full: { ...prices("full"), perTextItem: 10 } })
  expect(costOf([items("full", 2), tokens("full")], byToken)).toBeCloseTo(1125.3)
})

it("a price with no fee for text items still gives a cost", () =>
  expect(costOf([items("timed", 3), tokens("timed"), seconds("timed")])).toBe(1))

it("percentiles are values that were measured", () => {
  const all = Array.from({ length: 200 }, (_, index) => 200 - index)
  expect(Latency.percentiles(all)).toEqual({ count: 200, p50: 100, p90: 180, p95: 190, p99: 198, max: 200 })
  expect(Latency.percentiles([])).toBeNull()
})
