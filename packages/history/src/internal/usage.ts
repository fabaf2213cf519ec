import { Record } from "effect"
import type { EventBody, SessionEvent, Usage } from "effect-duplex/protocol"
import * as Cost from "../Cost.ts"
import type { Fold } from "../Fold.ts"

/** Tokens in buckets that do not overlap, so that each is counted, and priced, once. */
export interface Tokens {
  readonly inputText: number
  readonly inputAudio: number
  readonly cachedText: number
  readonly cachedAudio: number
  /** Reasoning included. */
  readonly outputText: number
  readonly outputAudio: number
}

/** What one model used in one role. */
export interface UsageLine {
  readonly source: string
  readonly model?: string | undefined
  readonly tokens: Tokens
  readonly totalTokens: number
  /** Time that is billed as time, not as tokens. */
  readonly seconds: number
  /** Pieces of text that each have a fee, if there were any. */
  readonly textItems?: number | undefined
  /** In US dollars, or `null` if the price is not known. */
  readonly costUsd: number | null
}

const none: Usage = { inputTokens: 0, outputTokens: 0, totalTokens: 0 }

const buckets = (usage: Usage): Tokens => {
  // Each part is held to its whole, so that the buckets add up even when a vendor's details do not.
  const cached = Math.min(usage.cachedInputTokens ?? 0, usage.inputTokens)
  const audio = Math.min(usage.inputAudioTokens ?? 0, usage.inputTokens)
  const cachedAudio = Math.max(
    Math.min(usage.cachedInputAudioTokens ?? 0, cached, audio),
    cached + audio - usage.inputTokens
  )
  const outputAudio = Math.min(usage.outputAudioTokens ?? 0, usage.outputTokens)
  return {
    inputText: usage.inputTokens - cached - (audio - cachedAudio),
    inputAudio: audio - cachedAudio,
    cachedText: cached - cachedAudio,
    cachedAudio,
    outputText: usage.outputTokens - outputAudio,
    outputAudio
  }
}

/** A vendor that reports both tokens and time bills for those that its price has a rate for. */
const costOf = (usage: Omit<UsageLine, "costUsd">, price: Cost.Price | undefined): number | null => {
  if (price === undefined) return null
  const counts = Record.toEntries(usage.tokens)
  const used = counts.filter(([, count]) => count > 0)
  const byTime = price.perMinute === undefined ? null : (usage.seconds / 60) * price.perMinute
  const fees = (usage.textItems ?? 0) * (price.perTextItem ?? 0)
  if (used.length === 0 || counts.every(([kind]) => price[kind] === undefined)) {
    // Fees count from the first item, which may come long before any billed time.
    if (usage.seconds === 0 && fees > 0 && (used.length === 0 || byTime !== null)) return fees
    return used.length === 0 || usage.seconds > 0 ? Cost.total([byTime, fees]) : null
  }
  return Cost.total([
    byTime ?? 0,
    fees,
    ...used.map(([kind, count]) => (price[kind] === undefined ? null : (count * price[kind]) / 1e6))
  ])
}

export const makeUsage = (
  prices?: Cost.Prices
): Fold<ReadonlyArray<UsageLine>, SessionEvent | EventBody<"usage" | "usage.duration">> => {
  const lines = new Map<string, Omit<UsageLine, "costUsd">>()

  const count = (source: string, model: string | undefined, usage: Usage, seconds: number) => {
    const key = `${source} ${model}`
    const line = lines.get(key) ?? { tokens: buckets(none), totalTokens: 0, seconds: 0, textItems: 0 }
    const textItems = (line.textItems ?? 0) + (usage.textItems ?? 0)
    lines.set(key, {
      source,
      model,
      tokens: Record.map(buckets(usage), (count, kind) => line.tokens[kind] + count),
      totalTokens: line.totalTokens + usage.totalTokens,
      seconds: line.seconds + seconds,
      ...(textItems > 0 && { textItems })
    })
  }

  return {
    add(event) {
      if (event.type === "usage") count(event.source, event.model, event.usage, 0)
      else if (event.type === "usage.duration") count(event.source ?? "response", event.model, none, event.seconds)
    },
    snapshot: () =>
      Array.from(lines.values(), (line) => ({
        ...structuredClone(line),
        costUsd: costOf(line, line.model === undefined ? undefined : prices?.(line.model))
      }))
  }
}

/** The cost so far, for a limit on it. If that is not known, `unpriced` names the model. */
export const spentOn = (lines: ReadonlyArray<UsageLine>, prices: Cost.Prices | undefined) => {
  // A model that is billed by time may report its tokens first.
  const priced = lines.filter(({ costUsd, model = "" }) => costUsd !== null || prices?.(model)?.perMinute === undefined)
  return {
    usd: Cost.total([0, ...priced.map((line) => line.costUsd)]),
    unpriced: priced.find((line) => line.costUsd === null)?.model ?? "its model"
  }
}
